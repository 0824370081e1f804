import WhorlCSystem
import WhorlClient
import WhorlWire

/// Opens the lock screen of GNOME or KDE at a touch, while that is dark or shows the clock. Neither starts PAM until a
/// key is pressed, but both report their lock to logind, and open when it asks them to.
enum DesktopUnlocker {
  static func run() -> Never {
    let stacks = LockerStacks(ofDesktop: environmentValue("XDG_CURRENT_DESKTOP"))
    let listener = TouchListener(obeying: stacks, endedBy: nil) { LoginSession.isLocked }
    while true {
      do {
        try waitForLock()
        if listener.waitForMatch() { LoginSession.unlock() }
        // The desktop needs a moment to tell logind that it has opened.
        usleep(500_000)
      } catch {
        sleep(2)
      }
    }
  }

  private static func waitForLock() throws(Refusal) {
    while true {
      // The daemon is asked first, so that no lock falls between the two questions.
      let daemon = try DaemonClient(forLongWaitAs: Origin())
      daemon.send(.request(Request(.awaitScreenLock)))
      if LoginSession.isLocked { return }
      if case .refused(let refusal) = try daemon.next(), refusal.cause != .screenLocked { throw refusal }
    }
  }
}
