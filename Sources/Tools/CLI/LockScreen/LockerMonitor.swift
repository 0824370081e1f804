import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A process that lasts as long as one locker: it tells logind of the lock, and opens the locker at a match.
struct LockerMonitor {
  /// The monitor's exit statuses.
  static let openedByMatch: Int32 = 0
  static let endedOtherwise: Int32 = 1

  let locker: HeldProcess
  /// The signal that unlocks the locker, and the PAM stacks to obey. Nil for a locker that Whorl cannot unlock.
  let opening: (signal: Int32, stacks: LockerStacks)?

  func run() -> Int32 {
    // Outlive `whorl lock-screen`, so that logind's LockedHint is cleared even if that command is killed.
    setsid()
    for number in [SIGHUP, SIGINT, SIGTERM] { whorl_ignore_signal(number) }

    // If the session is locked already, an unknown locker may be about to fail because another locker has the screen.
    // LockedHint then belongs to that other locker, so leave it alone.
    guard opening != nil || !LoginSession.isLocked else { return Self.endedOtherwise }
    defer { LoginSession.setLockedHint(false) }
    guard let opening else {
      LoginSession.setLockedHint(true)
      locker.waitForEnd()
      return Self.endedOtherwise
    }

    let listener = TouchListener(obeying: opening.stacks, endedBy: locker.descriptor) { !locker.hasEnded }
    repeat {
      LoginSession.setLockedHint(true)
      if listener.waitForMatch(), open(with: opening.signal) { return Self.openedByMatch }
    } while !locker.ends(within: 500)
    return Self.endedOtherwise
  }

  /// Signals the locker to unlock, and returns true if it then ends. hyprlock drops a signal that comes before the
  /// compositor has confirmed the lock, and from then on takes no password. So the signal is repeated, but only for 10
  /// s, so that a touch cannot unlock the screen much later.
  private func open(with signal: Int32) -> Bool {
    for _ in 0..<5 {
      locker.signal(signal)
      if locker.ends(within: 2000) { return true }
    }
    return false
  }
}
