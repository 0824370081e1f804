import WhorlSystem
import WhorlWire

/// Checks a password that a host's PAM stack has accepted, so that typing it at any prompt lifts the lockout, renews a
/// kept password and opens the vault. The daemon runs its own PAM check, because it does not trust the host.
@Daemon final class PasswordRelay: Job {
  private let password: SecretBytes
  private let core: CoreJobs

  init(_ password: SecretBytes, core: CoreJobs) {
    self.password = password
    self.core = core
  }

  var label: Label { .unlogged("relay password") }
  var needs: Needs { Needs(callers: .any, usesStoredData: false, prints: .all) }

  func requirement(under policy: Policy) -> Requirement { policy.noProof }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    let facts = exchange.facts.latest
    let lockouts = core.parts.users.lockouts
    let checks = core.parts.relayChecks
    guard await isWorthChecking(for: user, given: facts), facts.user.lockout.acceptsRelay(at: facts.now),
      !checks.isRunning(for: user)
    else { return .done }

    checks.begin(for: user)
    defer { checks.end(for: user) }
    do {
      try await core.passwords.verify(PasswordCheck(in: exchange, given: password))
    } catch {
      // A stack that asks a second question ends as a cancel, since nobody is there to answer.
      guard error.cause == .wrongPassword || error.cause == .userCancel else { throw error }
      try await lockouts.update(user) {
        $0.recordRelayFailure(at: core.parts.clock.now, askedForMore: error.cause == .userCancel)
      }
      throw error
    }
    try await lockouts.update(user) { $0.forgetRelayFailures() }
    return .done
  }

  private func isWorthChecking(for user: String, given facts: Facts) async -> Bool {
    if facts.user.lockout.wantsPassword(for: facts.account, under: facts.settings, at: facts.now) { return true }
    if core.parts.ports.wantsPassword(of: facts.account?.uid, with: facts.usableFingers) { return true }
    if facts.ownershipConflict == nil, let account = facts.account,
      core.features.vault.wantsPassword(of: account, hasFingers: !facts.usableFingers.isEmpty)
    {
      return true
    }
    return await core.features.keptPassword.needsRenewal(for: user)
  }
}
