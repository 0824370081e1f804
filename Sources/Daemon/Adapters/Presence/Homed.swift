import WhorlBus
import WhorlSystem

/// Asks systemd-homed whether a user's encrypted home is open.
@Daemon final class Homed {
  private static let manager = BusObject(
    "org.freedesktop.home1", "/org/freedesktop/home1", "org.freedesktop.home1.Manager")

  private let bus: Bus
  private var isRunning = false

  init(on bus: Bus) {
    self.bus = bus
    bus.watchOwner(of: Self.manager.service) { [weak self] owner in self?.isRunning = !owner.isEmpty }
  }

  /// Call once. Later changes are announced.
  func findOutWhetherRunning() async {
    isRunning = (try? await bus.call(.bus, "NameHasOwner", [.string(Self.manager.service)]))?[0].isTrue ?? false
  }

  func homeIsClosed(of user: String, within limit: Duration) async -> Bool {
    guard isRunning else { return false }
    do {
      return try await bus.call(Self.manager, "GetHomeByName", [.string(user)], timeout: limit)[1].text != "active"
    } catch {
      // These errors mean that the user is not one of homed's. After any other, the home may be closed.
      return !error.isOne(of: "NoSuchHome", "InvalidArgs") && !error.meansNoSuchService
    }
  }
}
