import WhorlBus
import WhorlSystem
import WhorlWire

/// The user's session bus, if there is one, and the session's environment.
@Daemon package final class Desktop {
  private static let manager = BusObject(
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")

  private let link: ReconnectingBus?

  package init() {
    let address =
      environmentValue("DBUS_SESSION_BUS_ADDRESS") ?? environmentValue("XDG_RUNTIME_DIR").map { "unix:path=\($0)/bus" }
    link = address.map(ReconnectingBus.init)
  }

  func bus() async -> Bus? { try? await link?.connection(within: .seconds(2)) }

  /// Returns the session's environment variables, as `NAME=value`, followed by this process's own. The session's are
  /// fetched from systemd each time, because a user service starts before the desktop has told the service manager of
  /// its display and its SSH agent.
  package nonisolated func environment() -> [String] {
    guard environmentValue("INVOCATION_ID") != nil else { return Subprocess.environment }
    let session = Loop.wait { [self] in
      let name: [BusValue] = [.string(Self.manager.interface), .string("Environment")]
      let reply = try? await bus()?.call(Self.manager.properties, "Get", name, timeout: .seconds(2))
      return reply?[0].elements.compactMap(\.text) ?? []
    }
    return session + Subprocess.environment
  }
}
