import WhorlCSystem
import WhorlWire

/// A process that lasts as long as one locker: it tells logind of the lock, and opens the locker at a match.
struct LockerMonitor {
  /// Its exit statuses.
  static let openedByMatch: Int32 = 0
  static let endedOtherwise: Int32 = 1

  let locker: HeldProcess
  /// Nil for a locker that Whorl cannot open.
  let opening: (signal: Int32, stacks: LockerStacks)?

  func run() -> Int32 {
    // It outlives the command, so that the hint is cleared even if that is killed.
    setsid()
    for number in [SIGHUP, SIGINT, SIGTERM] { whorl_ignore_signal(number) }

    // An unknown locker may be failing because another has the screen, and the hint is then that one's.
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

  /// hyprlock drops a signal that comes before the compositor has confirmed the lock, and from then on takes no
  /// password. So the signal is repeated, but not for so long that it would be a touch saved for later.
  private func open(with signal: Int32) -> Bool {
    for _ in 0..<5 {
      locker.signal(signal)
      if locker.ends(within: 2000) { return true }
    }
    return false
  }
}
