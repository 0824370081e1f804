import WhorlSystem
import WhorlWire

/// Asks the system whether it would refuse an account. That takes a process and perhaps a server, so requests that
/// come while a user's check is running share its answer.
@Daemon final class AccountChecks {
  /// One question to the system.
  @Daemon final class Check {
    let started: Instant
    fileprivate(set) var hasEnded = false
    /// Why the password would be refused, or would have to come first.
    fileprivate(set) var objection: Refusal?
    fileprivate let ended = Condition()

    fileprivate init(at started: Instant) { self.started = started }

    func waitForEnd(atMost limit: Duration? = nil) async { await ended.wait(atMost: limit) { hasEnded } }
  }

  private let checker: any PasscodeChecker
  private let readers: ReaderManager
  private let clock: any DaemonClock
  private var running: [String: Check] = [:]

  init(checker: any PasscodeChecker, readers: ReaderManager, clock: any DaemonClock) {
    self.checker = checker
    self.readers = readers
    self.clock = clock
  }

  func start(for user: String) -> Check {
    if let check = running[user] { return check }
    let check = Check(at: clock.now)
    running[user] = check
    Loop.spawn { [self] in
      check.objection = await checker.objection(toAccount: user)
      check.hasEnded = true
      running[user] = nil
      check.ended.signal()
      if check.objection != nil { readers.reassess() }
    }
    return check
  }
}
