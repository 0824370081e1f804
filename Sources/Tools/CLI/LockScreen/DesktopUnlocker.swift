import WhorlCSystem
import WhorlClient
import WhorlWire

/// Unlocks the lock screen of GNOME or KDE at a touch, while the screen is dark or shows the clock. Neither desktop
/// starts PAM until a key is pressed, but both report their lock to logind, and unlock when logind asks them to.
enum DesktopUnlocker {
  static func run() -> Never {
    let stacks = LockerStacks(ofDesktop: environmentValue("XDG_CURRENT_DESKTOP"))
    let listener = TouchListener(obeying: stacks, endedBy: nil) { LoginSession.isLocked }
    while true {
      do {
        try waitForLock()
        if listener.waitForMatch() { LoginSession.unlock() }
        // Wait before looking for the next lock, since the desktop needs a moment to tell logind that it has unlocked.
        usleep(500_000)
      } catch {
        sleep(2)
      }
    }
  }

  private static func waitForLock() throws(Refusal) {
    while true {
      // Ask the daemon to report the next lock before checking for a present one, so that no lock is missed in between.
      let daemon = try DaemonClient(forLongWaitAs: Origin())
      daemon.send(.request(Request(.awaitScreenLock)))
      if LoginSession.isLocked { return }
      if case .refused(let refusal) = try daemon.next(), refusal.cause != .screenLocked { throw refusal }
    }
  }
}
