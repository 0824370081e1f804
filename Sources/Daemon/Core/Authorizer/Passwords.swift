import WhorlSystem
import WhorlWire

/// What limits the guessing of one user's password.
package struct PasswordAttempts {
  static let mostAtOnce = 4
  var running = 0
  /// Attempts since the last success. Each is counted before it is checked, so neither hanging up nor running several
  /// at once gains anything.
  private var count = 0
  private var nextAllowed = Duration.zero

  package init() {}

  /// Counts an attempt, and returns how long it has to wait. It is never refused, so the right password always gets its
  /// turn. Abandoned attempts cannot make the wait longer than a full queue would.
  package mutating func countAttempt(at now: Duration) -> Duration {
    let wait = max(nextAllowed - now, .zero)
    count += 1
    let longestWait = Backoff.password.longest * Self.mostAtOnce
    nextAllowed = now + min(wait + Backoff.password.delay(afterFailures: count), longestWait)
    return wait
  }

  mutating func recordSuccess() {
    count = 0
    nextAllowed = .zero
  }
}

/// Runs password checks at the pace that each user's failures allow. A right password lifts the lockout, renews a
/// kept one, and opens the vault.
@Daemon final class Passwords {
  private let checker: any PasscodeChecker
  private let users: UserStates
  private let keptPasswords: KeptPasswords
  private let keeper: VaultKeeper
  private let clock: any DaemonClock
  private let journal: Journal
  private var attempts: [String: PasswordAttempts] = [:]

  init(
    checker: any PasscodeChecker, users: UserStates, keptPasswords: KeptPasswords, keeper: VaultKeeper,
    clock: any DaemonClock,
    journal: Journal
  ) {
    self.checker = checker
    self.users = users
    self.keptPasswords = keptPasswords
    self.keeper = keeper
    self.clock = clock
    self.journal = journal
  }

  func verify(_ check: PasswordCheck) async throws(Refusal) {
    do throws(Refusal) {
      try await run(check)
    } catch {
      journal.verdict("password", in: check.exchange, error)
      throw error
    }
    journal.verdict("password", in: check.exchange, nil)
    let facts = check.exchange.facts.latest
    if facts.ownershipConflict == nil, let account = facts.account {
      keptPasswords.renewSoon(from: check.hiddenAnswers, of: check.exchange.caller.user)
      keeper.openInBackground(with: check.hiddenAnswers, of: account, typedFor: check.exchange)
    }
    do {
      try await users.recordPassword(of: check.exchange.caller.user, account: facts.account)
    } catch {
      // The password is right whatever the disk does.
      journal.note(.error, error.message, topic: "storage")
    }
  }

  private func run(_ check: PasswordCheck) async throws(Refusal) {
    let user = check.exchange.caller.user
    guard check.exchange.facts.latest.hasPassword else { throw Refusal(.passcodeNotSet) }
    guard attempts[user]?.running ?? 0 < PasswordAttempts.mostAtOnce else { throw Refusal(.throttled, "1") }
    attempts[user, default: PasswordAttempts()].running += 1
    defer { attempts[user]?.running -= 1 }
    try await check.run(checker) { attempts[user, default: PasswordAttempts()].countAttempt(at: clock.timeAwake) }
    attempts[user]?.recordSuccess()
  }
}
