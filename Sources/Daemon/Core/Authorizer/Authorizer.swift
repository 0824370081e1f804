import WhorlSystem
import WhorlWire

/// Permission to do one operation for one user. Only this file can make a grant, it cannot be copied, and the job that
/// was authorized uses it up.
package struct Grant: ~Copyable {
  package let caller: Caller
  /// The account as it was at the decision. Nil if there is none, which only fprintd's interface allows.
  package let account: Account?
  /// The finger that matched, if one did during this request.
  package let finger: Finger?
  package let releasesLoginPassword: Bool

  fileprivate init(for caller: Caller, account: Account?, finger: Finger?, meeting requirement: Requirement) {
    self.caller = caller
    self.account = account
    self.finger = finger
    releasesLoginPassword = requirement.releasesLoginPassword
  }
}

/// Asks `Policy` what a request takes, gathers that from the user, and asks `Policy` again.
@Daemon struct Authorizer {
  let factors: FactorChecks
  let polkitQuestions: PolkitQuestions
  let users: UserStates
  let vault: any VaultHooks
  let exchanges: OpenExchanges

  func authorize(_ exchange: Exchange) async throws(Refusal) -> Grant {
    let facts = exchange.facts
    defer { users.revoke { $0.scope == facts.scope } }
    try await askPolkit(about: exchange)
    try await facts.lookUp()
    if facts.lacksOnlyOpenVault {
      try await vault.open(for: exchange)
      try await facts.restartLookUp()
    }
    // For the PAM module, `Preflight.plan` has checked the reader already.
    if exchange.request.prompt != .pamModule { facts.checkReader() }

    var requirement = try facts.requirement()
    exchange.tally.wasNeeded = requirement.needsProof
    if requirement.isMet, requirement.needsProof {
      // An earlier proof would serve, unless the account has been barred since.
      await facts.standing?.waitForAnswer()
      requirement = try facts.requirement()
    }
    var finger: Finger?
    if !requirement.isMet {
      exchange.job.prepare(in: exchange)
      finger = try await gatherOrShare(requirement, in: exchange)
    }
    if requirement.needsProof {
      // The wait may have been long. The account may be locked by now, or the proofs revoked.
      try await facts.recheck()
      requirement = try facts.requirement()
    }
    try exchange.throwIfCancelled()
    guard requirement.isMet else { throw facts.latest.fingerRefusal ?? Refusal(.superseded) }

    if let scope = requirement.keptScope {
      users.keepProofs(of: facts.scope, in: scope)
      exchanges.releaseOthers(waitingFor: scope, besides: exchange)
    }
    return Grant(for: exchange.caller, account: facts.latest.account, finger: finger, meeting: requirement)
  }

  /// Does nothing for the socket, or for a request that polkit has allowed already.
  func askPolkit(about exchange: Exchange) async throws(Refusal) {
    while let actions = exchange.facts.missingPermission {
      exchange.facts.noteAllowed(try await polkitQuestions.firstAllowed(of: actions, for: exchange.client))
    }
  }

  /// Like `gather`, but also returns if another request leaves a proof that this one may use, as the first of five logins
  /// does with a key that has a reuse time. Whether that proof is enough is for `Policy` to say afterwards.
  private func gatherOrShare(_ requirement: Requirement, in exchange: Exchange) async throws(Refusal) -> Finger? {
    exchange.sharedScope = requirement.keptScope.flatMap { $0.isShared ? $0 : nil }
    defer {
      exchange.sharedScope = nil
      exchange.isServedByAnother = false
    }
    do { return try await gather(requirement, in: exchange) } catch {
      guard exchange.isServedByAnother else { throw error }
      await exchange.facts.standing?.waitForAnswer()
      return nil
    }
  }

  /// Returns the finger, if one matched.
  private func gather(_ requirement: Requirement, in exchange: Exchange) async throws(Refusal) -> Finger? {
    // Fail at once if the reader cannot be used, so that nobody types a password for an enrolment that cannot begin.
    if exchange.job.needs.reader == .enrolment, let obstacle = requirement.readerObstacle { throw obstacle }

    switch exchange.request.prompt {
    case .none:
      if let obstacle = requirement.obstacleToDialog { throw obstacle }
      throw Refusal(.proofMissing, exchange.job.label.object ?? "")
    case .plain, .pamModule: return try await askInTurn(for: requirement.missingFactors, in: exchange)
    case .dialog: return try await runDialog(for: requirement, in: exchange)
    }
  }

  private func askInTurn(for missing: [Factors], in exchange: Exchange) async throws(Refusal) -> Finger? {
    var finger: Finger?
    for factor in missing {
      switch factor {
      case .finger: finger = try await factors.awaitMatch(of: factors.makeScan(for: exchange))
      case .passcode: try await factors.run(PasswordCheck(in: exchange, given: nil))
      default:
        guard let code = await exchange.ask(Question(.code)) else { throw Refusal(.userCancel) }
        try await factors.check(code: code, in: exchange)
      }
    }
    return finger
  }

  private func runDialog(for requirement: Requirement, in exchange: Exchange) async throws(Refusal) -> Finger? {
    if let obstacle = requirement.obstacleToDialog { throw obstacle }
    let steps = requirement.dialogSteps
    if exchange.caller.locationHints.isGraphical, steps.first?.contains(.finger) == true {
      exchange.earlyOpening = EarlyOpening(
        of: exchange.facts.readers, for: exchange.caller.program, at: factors.scanning.readers)
    }
    defer { exchange.earlyOpening?.end() }
    try await exchange.showDialog(steps: steps)
    if let obstacle = requirement.readerObstacle, obstacle.outcome == .lockout || obstacle.isSwitchedOff,
      requirement.alternatives.contains(where: { $0.contains(.finger) })
    {
      exchange.send(.fingerStopped(obstacle))
    }
    var finger: Finger?
    for step in steps { finger = try await DialogStep(for: step, in: exchange, checks: factors).run() ?? finger }
    return finger
  }
}
