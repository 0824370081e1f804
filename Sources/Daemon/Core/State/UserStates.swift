import WhorlSystem
import WhorlWire

/// Every user's lockout and proofs, and the events that change them.
@Daemon package final class UserStates {
  let lockouts: Lockouts
  private let clock: any DaemonClock
  private let configuration: Configuration
  private var proofs: [Proof] = []

  init(lockouts: Lockouts, clock: any DaemonClock, configuration: Configuration) {
    self.lockouts = lockouts
    self.clock = clock
    self.configuration = configuration
  }

  func state(of caller: Caller) -> UserState {
    UserState(lockout: lockouts[caller.user], proofs: proofs.filter { $0.user == caller.user && $0.uid == caller.uid })
  }

  // MARK: Proofs

  func addProof(of factor: Factors, by caller: Caller, in scope: Proof.Scope) {
    add(Proof(factor, by: caller, scope: scope, at: clock.now))
  }

  /// Lets the proofs of a request that has been granted serve a wider scope too.
  func keepProofs(of request: Proof.Scope, in wider: Proof.Scope) {
    for var proof in proofs where proof.scope == request {
      proof.scope = wider
      add(proof)
    }
  }

  /// Ends proofs before their lifetime is over. Every early end of a proof goes through this method.
  func revoke(where isRevoked: (Proof) -> Bool) { proofs.removeAll(where: isRevoked) }

  package func revokeProofs(of user: String) { revoke { $0.user == user } }

  package func revokeCodeProofs(of user: String) { revoke { $0.user == user && $0.factor == .code } }

  package func endProofs(of client: Client) { revoke { $0.scope == client.proofScope } }

  private func add(_ proof: Proof) {
    revoke { $0.user == proof.user && $0.scope == proof.scope && $0.factor == proof.factor }
    // Forget the proofs that have expired, since nothing else removes those of a command that has ended.
    revoke { $0.scope.isShared && (proof.madeAt.elapsed(since: $0.madeAt) ?? .zero) > Proof.lifetime }
    proofs.append(proof)
  }

  // MARK: The lockout

  /// Returns once the miss is on disk.
  func recordMiss(of user: String) async throws(Refusal) {
    defer { if lockouts[user].missLock(under: configuration.settings) != nil { revokeProofs(of: user) } }
    try await lockouts.update(user) { $0.recordMiss(under: configuration.settings) }
  }

  /// Resets the misses, unless the fingerprint has been locked meanwhile. If that cannot be written the match still
  /// counts, and the next scan waits.
  func recordMatch(of user: String) async {
    try? await lockouts.update(user) { $0.recordMatch(under: configuration.settings) }
  }

  /// Lifts the lockout. If there was one, earlier proofs are revoked, so that they do not start to count again.
  func recordPassword(of user: String, account: Account?) async throws(Refusal) {
    if lockouts[user].obstacle(for: account, under: configuration.settings, at: clock.now) != nil {
      revokeProofs(of: user)
    }
    try await lockouts.update(user) { $0.recordPassword(of: account, at: clock.now) }
  }

  /// This and `recordFirstSight` start the `password-every` interval. If the record cannot be written, no scan starts
  /// until it has been.
  func recordFirstEnrolment(of account: Account) async {
    try? await lockouts.update(account.name) { $0.recordFirstEnrolment(of: account, at: clock.now) }
  }

  func recordFirstSight(of account: Account) async {
    let known = lockouts[account.name]
    guard known.enrolled == nil || (known.passwordStamp == nil && account.passwordStamp != nil) else { return }
    try? await lockouts.update(account.name) { $0.recordFirstSight(of: account, at: clock.now) }
  }

  func demandPassword(of user: String) async throws(Refusal) {
    defer { revokeProofs(of: user) }
    try await lockouts.update(user) { $0.demandPassword() }
  }
}
