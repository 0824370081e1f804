import WhorlSystem
import WhorlWire

package enum Decision: Sendable {
  /// polkit has to allow one of these first.
  case askPolkit([PolkitAction])
  case refuse(Refusal)
  case require(Requirement)
}

/// Decides who may do what, on the socket and on the bus. It does no I/O and changes no state.
///
/// `decide` checks the caller, and then applies the job's rule. A rule cannot say what has been proven, or that the
/// reader may be used: it only chooses among the requirements in RuleParts.swift.
package struct Policy {
  package let caller: Caller
  package let facts: Facts

  @Daemon package static func decide(_ job: any Job, for caller: Caller, given facts: Facts) -> Decision {
    let policy = Policy(caller: caller, facts: facts)
    let needs = job.needs
    if caller.door == .bus {
      guard let actions = needs.polkitActions else { return .refuse(Refusal(.notPermitted)) }
      if let missing = policy.missingPermission(oneOf: actions) { return .askPolkit(missing) }
    }
    do throws(Refusal) {
      guard mayAskAboutItsUser(caller), admits(caller, among: needs.callers) else { throw Refusal(.notPermitted) }
      if needs.usesStoredData { try policy.requireOwnData() }
      let requirement = try job.requirement(under: policy)
      return facts.vaultIsClosed ? .refuse(.vaultClosed) : .require(requirement)
    } catch {
      return .refuse(error)
    }
  }

  // MARK: Who may ask

  /// On the socket only root acts for another user. On the bus that takes polkit's `setusername`.
  static func mayAskAboutItsUser(_ caller: Caller) -> Bool {
    caller.door == .bus || caller.peer.uid == 0 || caller.peer.uid == caller.uid
  }

  static func admits(_ caller: Caller, among callers: Needs.Callers) -> Bool {
    switch callers {
    case .any: true
    case .programs: caller.kind == .program && !caller.isRunByAnotherUser
    case .rootProcesses: caller.peer.uid == 0
    case .root: caller.isRoot
    }
  }

  /// The bus has fprintd's permissions. Returns the actions of which polkit still has to allow one.
  private func missingPermission(oneOf actions: [PolkitAction]) -> [PolkitAction]? {
    guard !actions.isEmpty else { return nil }
    let needed = caller.uid == caller.peer.uid ? [actions] : [actions, [.setusername]]
    return needed.first(where: facts.polkitHasAllowed.isDisjoint)
  }

  package func requireOwnData() throws(Refusal) { if let conflict = facts.ownershipConflict { throw conflict } }

  // MARK: Authentication

  func requirement(for challenge: Challenge, userHasCodes: Bool) throws(Refusal) -> Requirement {
    guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
    guard !challenge.alternatives.isEmpty, !challenge.alternatives.contains(where: \.isEmpty) else {
      throw Refusal(.badRequest, tr("it asks for no proof"))
    }
    if challenge.asksForCode {
      guard Self.admits(caller, among: .programs) else { throw Refusal(.notPermitted) }
      try requireOwnData()
      guard userHasCodes else { throw Refusal(.codeNotSetUp) }
      // Otherwise a program with no user behind it could use up the guesses.
      guard challenge.alternatives.allSatisfy({ $0.contains(.finger) }) else {
        throw Refusal(.badRequest, tr("a code follows a finger"))
      }
    }

    // Only the CLI and the library may reuse earlier proofs, as Apple's `LAContext` and its reuse duration allow. PAM
    // hosts and callers on the bus never may.
    let isProgram = caller.kind == .program
    let usesContext = isProgram && challenge.acceptsEarlierProofs
    var proven = proven(in: usesContext ? [facts.requestScope, facts.clientScope] : [facts.requestScope])
    if isProgram, !challenge.asksForCode, screenWasUnlocked(within: .milliseconds(challenge.screenUnlockReuse)) {
      proven.insert(.finger)
    }
    var requirement = Requirement(
      challenge.alternatives, proven: proven, readerObstacle: fingerObstacle, keepsAs: scopeOfNewProofs)
    requirement.releasesLoginPassword =
      challenge.wantsLoginPassword && facts.stackIsSafeForKeptPassword
      && Presence(caller: caller, facts: facts).startsNewSession
    return requirement
  }

  /// What has been proven in these scopes, and still counts.
  func proven(in scopes: [Proof.Scope], within limit: Duration = Proof.lifetime) -> Factors {
    guard facts.hasPassword else { return [] }
    let proven = facts.user.factors(provenIn: scopes, at: facts.now, within: limit)
    guard facts.fingerRefusal != nil else { return proven }
    guard facts.passwordIsDue != nil || facts.accountRefusal != nil else { return proven.subtracting(.finger) }
    // The password can fall due between requests, so then only one that was typed for this very request counts.
    return facts.user.factors(provenIn: [facts.requestScope], at: facts.now).intersection(.passcode)
  }

  private func screenWasUnlocked(within reuse: Duration) -> Bool {
    let recent = facts.user.factors(provenIn: [.screenUnlock], at: facts.now, within: min(reuse, .seconds(300)))
    return recent.contains(.finger) && facts.fingerRefusal == nil
      && Presence(caller: caller, facts: facts).obstacle == nil
  }

  private var scopeOfNewProofs: Proof.Scope? {
    // Keep no proof of a finger that was only a second factor, since the password may still turn out wrong.
    if facts.passwordIsRequiredToo { return nil }
    switch caller.kind {
    case .program: return facts.clientScope
    case .locker: return .screenUnlock
    case .login, .other: return facts.seat.screenIsLocked ? .screenUnlock : nil
    case .elevation, .polkit, .passcodeCheck: return nil
    }
  }

  // MARK: The reader

  /// Permanent obstacles are reported first, so that a request with no chance fails instead of pausing.
  var fingerObstacle: Refusal? {
    if let conflict = facts.ownershipConflict { return conflict }
    guard facts.hasPassword else { return Refusal(.passcodeNotSet) }
    if let prints = facts.printsObstacle {
      return facts.readerObstacle?.cause == .noReader ? facts.readerObstacle : prints
    }
    let presenceObstacle = Presence(caller: caller, facts: facts).obstacle
    // `.displaced` is not reported here, because it only pauses a scan, as a shut lid does.
    if let presenceObstacle, !presenceObstacle.cause.isTemporary, presenceObstacle.cause != .displaced {
      return presenceObstacle
    }
    return facts.fingerRefusal ?? presenceObstacle ?? facts.readerObstacle
  }

  /// Why no scan could start right after fprintd's `Claim`. For root and a user with no prints, that scan would be an
  /// enrolment, since only root can enrol a first finger without being asked for a password.
  var claimObstacle: Refusal? {
    facts.usableFingers.isEmpty && caller.isRoot ? enrolmentObstacle : fingerObstacle
  }

  var enrolmentObstacle: Refusal? {
    if facts.readerObstacle?.cause == .noReader { return facts.readerObstacle }
    if facts.seat.screenIsLocked { return Refusal(.screenLocked) }
    if facts.seat.isAsleep { return Refusal(.asleep) }
    // Root may set a machine up over SSH, with its owner at the reader.
    let presenceObstacle = caller.isRoot ? nil : Presence(caller: caller, facts: facts).obstacle
    // An enrolment is never `.displaced`, so any program may take the reader for one. It has already required the
    // password, and its touches approve nothing.
    return presenceObstacle.flatMap { $0.cause == .displaced ? nil : $0 } ?? facts.readerObstacle
  }

  var obstacleToShownScan: Refusal? { fingerObstacle ?? (wouldScanUnseen ? Refusal(.notShown) : nil) }

  /// Whether a scan would run with no dialog, or with one that has neither a terminal nor a window to be in.
  private var wouldScanUnseen: Bool {
    switch facts.prompt {
    case .none: false
    case .plain, .pamModule: true
    case .dialog: !caller.locationHints.isGraphical && facts.process?.terminal == nil
    }
  }
}
