import WhorlSystem
import WhorlWire

/// Runs password checks at the pace that each user's failures allow. A right password lifts the lockout, renews a
/// kept one, and opens the vault.
@Daemon final class Passwords {
  private let checker: any PasscodeChecker
  private let users: UserStates
  private let ports: ReaderPorts
  private let features: any FeatureSet
  private let clock: any DaemonClock
  private let journal: Journal
  private var attempts: [String: PasswordAttempts] = [:]

  init(
    checker: any PasscodeChecker, users: UserStates, ports: ReaderPorts, features: any FeatureSet,
    clock: any DaemonClock, journal: Journal
  ) {
    self.checker = checker
    self.users = users
    self.ports = ports
    self.features = features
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
      features.keptPassword.renewSoon(from: check.hiddenAnswers, of: check.exchange.caller.user)
      features.vault.openInBackground(with: check.hiddenAnswers, of: account, typedFor: check.exchange)
    }
    await ports.recordPassword(typedBy: check.exchange.caller, at: facts.location)
    do {
      try await users.recordPassword(of: check.exchange.caller.user, account: facts.account)
    } catch {
      // A failure to write the lockout is only logged. The password was right, so the request goes on.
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
