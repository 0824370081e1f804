import WhorlSystem
import WhorlWire

/// A connection to a message bus that may be absent, start late or be restarted. It tries to connect whenever a caller
/// needs the bus, and otherwise at growing intervals, until it succeeds.
@Daemon package final class ReconnectingBus {
  package private(set) var problem: String?
  private let address: String
  private var bus: Bus?
  private var isConnecting = false
  private var nextAttempt = Deadline(in: 0)
  private var observers: [@Daemon (Bus) -> Void] = []
  private let changed = Condition()

  package static var systemAddress: String {
    environmentValue("DBUS_SYSTEM_BUS_ADDRESS") ?? "unix:path=/run/dbus/system_bus_socket"
  }

  package init(at address: String) { self.address = address }

  package func whenConnected(_ observer: @escaping @Daemon (Bus) -> Void) { observers.append(observer) }

  /// Returns the connection, connecting first if need be, or nil if there is no bus. Throws if there is a bus that does
  /// not answer within `limit`.
  package func connection(within limit: Duration) async throws(BusError) -> Bus? {
    if bus?.isClosed != false, !isConnecting, nextAttempt.hasPassed {
      isConnecting = true
      Loop.spawn { await connect() }
    }
    guard await changed.wait(atMost: limit, until: { !isConnecting }) else {
      throw BusError("", tr("the bus is not answering"))
    }
    return bus?.isClosed == false ? bus : nil
  }

  package func close() { bus.take()?.close() }

  /// Tries to connect in the background until it succeeds. Clients on the bus cannot wake a daemon that is not
  /// connected, so the daemon has to reconnect by itself.
  package func keepTrying() {
    Loop.spawn {
      var delay = Duration.milliseconds(500)
      while (try? await connection(within: .seconds(25))) == nil {
        await pause(for: delay)
        delay = min(delay * 1.25, .seconds(30))
      }
    }
  }

  private func connect() async {
    do {
      let bus = try await Bus.connect(to: address)
      self.bus = bus
      problem = nil
      bus.whenClosed { [weak self] in if self?.bus === bus { self?.keepTrying() } }
      for observer in observers { observer(bus) }
    } catch {
      problem = error.message
      nextAttempt = Deadline(in: 2000)
    }
    isConnecting = false
    changed.signal()
  }
}
