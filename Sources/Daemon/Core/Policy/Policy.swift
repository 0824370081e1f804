import WhorlSystem
import WhorlWire

package enum Decision: Sendable {
  /// polkit has to allow one of these first.
  case askPolkit([PolkitAction])
  case refuse(Refusal)
  case require(Requirement)
}

/// Who may do what, through either door. It reads nothing and changes nothing.
package struct Policy {
  let caller: Caller
  let facts: Facts

  package static func decide(_ operation: Operation, for caller: Caller, given facts: Facts) -> Decision {
    let policy = Policy(caller: caller, facts: facts)
    if let actions = policy.missingPermission(for: operation) { return .askPolkit(actions) }
    do {
      let requirement = try policy.requirement(for: operation)
      return facts.vaultIsClosed ? .refuse(.vaultClosed) : .require(requirement)
    } catch {
      return .refuse(error)
    }
  }

  /// On the socket only root acts for another user. On the bus that takes polkit's `setusername`.
  static func mayAskAboutItsUser(_ caller: Caller) -> Bool {
    caller.door == .bus || caller.peer.uid == 0 || caller.peer.uid == caller.uid
  }

  private func requirement(for operation: Operation) throws(Refusal) -> Requirement {
    guard Self.mayAskAboutItsUser(caller) else { throw Refusal(.notPermitted) }

    switch operation {
    case .authenticate(let challenge): return try requirement(for: challenge)
    case .status: return Requirement(.nothing, readerObstacle: fingerObstacle)
    case .relayPassword, .lock, .awaitScreenLock, .listProblems: return Requirement(.nothing)
    case .passwordChanged:
      guard caller.peer.uid == 0 else { throw Refusal(.notPermitted) }
      try requireOwnData()
      return Requirement(.nothing)
    case .watchScans, .cancelScan:
      guard caller.kind == .program, !caller.isRunByAnotherUser else { throw Refusal(.notPermitted) }
      return Requirement(.nothing)
    case .claimReader: return Requirement(.nothing, readerObstacle: claimObstacle)
    case .listReaders:
      var requirement = Requirement(.nothing)
      requirement.coversAllUsers = caller.isRoot
      return requirement
    case .unlock: return passwordOrRoot

    case .listFingers:
      try requireOwnData()
      return Requirement(.nothing)
    case .enroll:
      try requireOwnData()
      guard caller.isRoot || facts.hasPassword else { throw Refusal(.passcodeNotSet) }
      var requirement = changeOfFingers
      requirement.readerObstacle = enrolmentObstacle
      return requirement
    case .deleteFingers(let finger):
      try requireOwnData()
      if let finger, try facts.fingers.get().isEmpty { throw Refusal(.fingerNotEnrolled, finger.name) }
      return changeOfFingers

    // None of these shows a value, so none takes a proof. A deleted secret can be restored.
    case .listSecrets, .describeSecret, .deleteSecret, .deleteSecretIfEqual, .listDeletedSecrets, .checkCodesAreSetUp,
      .describeKeyring, .disableKeyring, .describeVault:
      try requireKeychainAccess()
      return Requirement(.nothing)
    case .storeSecret(let info, _, _):
      try requireKeychainAccess()
      try requireUserCanSatisfy(info.rule)
      // The secret is known only if this would change its rule.
      return facts.secret == nil ? Requirement(.nothing) : try ruleOfSecret(named: info.name)
    case .importSecrets(let items, _):
      try requireKeychainAccess()
      for item in items { try requireUserCanSatisfy(item.info.rule) }
      return Requirement(.nothing)
    case .exportSecrets(_, let withFinger):
      try requireKeychainAccess()
      guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
      return Requirement(
        [withFinger ? [.finger, .passcode] : .passcode], proven: proven(in: [facts.requestScope, facts.clientScope]),
        readerObstacle: obstacleToShownScan, keepsAs: facts.clientScope)
    case .readSecret(let name), .restoreSecret(let name, _):
      try requireKeychainAccess()
      return try ruleOfSecret(named: name)
    case .updateSecret(let name, let info, _):
      try requireKeychainAccess()
      try requireUserCanSatisfy(info.rule)
      return try ruleOfSecret(named: name)
    // The vault's own password or passphrase is the proof for these.
    case .openVault, .recoverVault:
      try requireKeychainAccess()
      return Requirement(.nothing)
    case .purgeDeletedSecrets, .resetVault, .setVaultPassphrase:
      try requireKeychainAccess()
      return facts.hasPassword ? typedPassword : Requirement(.nothing)
    case .listKeys, .listPasskeys:
      try requireKeychainAccess()
      return Requirement(.nothing)
    case .createKey(let info): return try requirementToCreate(info)
    case .useKey(let request): return try requirementToUseKey(for: request)
    case .deleteKey(let name): return try requirementToDeleteKey(named: name)
    case .deletePasskey:
      try requireKeychainAccess()
      return typedPassword
    case .passkeyAgreementKey: return try requirementOfAuthenticator(takingProof: false)
    case .registerPasskey(let registration):
      try checkPasskeyRequest(site: registration.site, hash: registration.clientDataHash, account: registration.account)
      return try requirementOfAuthenticator(takingProof: true)
    case .signInWithPasskey(let signIn):
      try checkPasskeyRequest(site: signIn.site, hash: signIn.clientDataHash)
      return try requirementOfAuthenticator(takingProof: !signIn.isSilent)
    case .setUpCodes, .removeCodes:
      try requireKeychainAccess()
      return passwordOrRoot
    case .enableKeyring(let allowingUnencryptedDisk):
      try requireKeychainAccess()
      guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
      guard facts.hasPasswordHash else { throw Refusal(.hashUnreadable) }
      if let obstacle = facts.printsObstacle { throw obstacle }
      guard facts.stateIsEncrypted || allowingUnencryptedDisk else { throw Refusal(.diskNotEncrypted) }
      return typedPassword

    case .tidySensor, .listAccounts, .moveAccount, .deleteAccount:
      guard caller.isRoot else { throw Refusal(.notPermitted) }
      return Requirement(.nothing)
    case .simulate(let action, _):
      guard facts.hasSimulator else { throw Refusal(.noSimulator) }
      // Whoever plays the finger can open any account.
      let ownsDaemon = caller.peer.uid != 0 && caller.peer.uid == facts.daemonUID
      guard caller.isRoot || ownsDaemon else { throw Refusal(.notPermitted) }
      if action == .enrol || action == .unenrol { try requireOwnData() }
      return Requirement(.nothing, readerObstacle: enrolmentObstacle)
    }
  }

  // MARK: polkit

  /// The bus has fprintd's permissions. It offers no other operations.
  private func missingPermission(for operation: Operation) -> [PolkitAction]? {
    guard caller.door == .bus else { return nil }
    if case .listReaders = operation { return nil }
    let own: [PolkitAction] =
      switch operation {
      case .claimReader: [.verify, .enroll]
      case .listFingers, .authenticate: [.verify]
      default: [.enroll]
      }
    let needed = caller.uid == caller.peer.uid ? [own] : [own, [.setusername]]
    return needed.first(where: facts.polkitHasAllowed.isDisjoint)
  }

  // MARK: The password

  /// No earlier proof counts: the user types it now.
  var typedPassword: Requirement { Requirement([.passcode], proven: proven(in: [facts.requestScope])) }

  private var passwordOrRoot: Requirement { caller.isRoot ? Requirement(.nothing) : typedPassword }

  /// On the bus polkit has asked for the password, and `Presence` has kept a finger from answering that question.
  private var changeOfFingers: Requirement { caller.door == .bus ? Requirement(.nothing) : passwordOrRoot }

  // MARK: Authentication

  private func requirement(for challenge: Challenge) throws(Refusal) -> Requirement {
    guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
    guard !challenge.alternatives.isEmpty, !challenge.alternatives.contains(where: \.isEmpty) else {
      throw Refusal(.badRequest, tr("it asks for no proof"))
    }
    let asksForCode = challenge.alternatives.contains { $0.contains(.code) }
    if asksForCode {
      try requireKeychainAccess()
      guard facts.hasCodes else { throw Refusal(.codeNotSetUp) }
      // Otherwise a program with no user behind it could use up the guesses.
      guard challenge.alternatives.allSatisfy({ $0.contains(.finger) }) else {
        throw Refusal(.badRequest, tr("a code follows a finger"))
      }
    }

    // Apple's context and reuse duration serve programs, and never PAM or the bus.
    let isProgram = caller.kind == .program
    let usesContext = isProgram && challenge.acceptsEarlierProofs
    var proven = proven(in: usesContext ? [facts.requestScope, facts.clientScope] : [facts.requestScope])
    if isProgram, !asksForCode, screenWasUnlocked(within: .milliseconds(challenge.screenUnlockReuse)) {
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
    guard facts.passwordIsDue != nil || facts.accountBar != nil else { return proven.subtracting(.finger) }
    // The password can fall due between requests, so then only one that was typed for this very request counts.
    return facts.user.factors(provenIn: [facts.requestScope], at: facts.now).intersection(.passcode)
  }

  private func screenWasUnlocked(within reuse: Duration) -> Bool {
    let recent = facts.user.factors(provenIn: [.screenUnlock], at: facts.now, within: min(reuse, .seconds(300)))
    return recent.contains(.finger) && facts.fingerRefusal == nil
      && Presence(caller: caller, facts: facts).obstacle == nil
  }

  private var scopeOfNewProofs: Proof.Scope? {
    // A second factor has unlocked nothing yet.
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
  private var fingerObstacle: Refusal? {
    if let conflict = facts.ownershipConflict { return conflict }
    guard facts.hasPassword else { return Refusal(.passcodeNotSet) }
    if let prints = facts.printsObstacle {
      return facts.readerObstacle?.cause == .noReader ? facts.readerObstacle : prints
    }
    let presenceObstacle = Presence(caller: caller, facts: facts).obstacle
    // A scan waits while it is displaced, as it does for the lid.
    if let presenceObstacle, !presenceObstacle.cause.isTemporary, presenceObstacle.cause != .displaced {
      return presenceObstacle
    }
    return facts.fingerRefusal ?? presenceObstacle ?? facts.readerObstacle
  }

  /// Why no scan could follow a claim at once. Only root can enrol a first finger without being asked for a password.
  private var claimObstacle: Refusal? {
    facts.usableFingers.isEmpty && caller.isRoot ? enrolmentObstacle : fingerObstacle
  }

  private var enrolmentObstacle: Refusal? {
    if facts.readerObstacle?.cause == .noReader { return facts.readerObstacle }
    if facts.seat.screenIsLocked { return Refusal(.screenLocked) }
    if facts.seat.isAsleep { return Refusal(.asleep) }
    // Root may set a machine up over SSH, with its owner at the reader.
    let presenceObstacle = caller.isRoot ? nil : Presence(caller: caller, facts: facts).obstacle
    // An enrolment has taken the password and approves nothing, so any program may take the reader for one.
    return presenceObstacle.flatMap { $0.cause == .displaced ? nil : $0 } ?? facts.readerObstacle
  }

  // MARK: Stored data

  private func requireOwnData() throws(Refusal) { if let conflict = facts.ownershipConflict { throw conflict } }

  /// A PAM host talks to the daemon on anybody's behalf, and has no business with secrets.
  func requireKeychainAccess() throws(Refusal) {
    guard caller.kind == .program, !caller.isRunByAnotherUser else { throw Refusal(.notPermitted) }
    try requireOwnData()
  }

  /// A secret that its user could never read would be lost as it is stored.
  func requireUserCanSatisfy(_ rule: AccessRule) throws(Refusal) {
    guard rule == .unrestricted || facts.hasPassword else { throw Refusal(.passcodeNotSet) }
    if rule.needsFinger, try facts.fingers.get().allSatisfy({ $0.print == nil }) { throw Refusal(.noPrints) }
  }

  /// An unlock of the screen never counts here.
  private func ruleOfSecret(named name: ItemName) throws(Refusal) -> Requirement {
    guard !facts.vaultIsClosed else { throw .vaultClosed }
    guard let secret = facts.secret else { throw Refusal(.itemNotFound, name.text) }
    guard !secret.isLost else { throw Refusal(.tpmCleared, name.text) }
    guard secret.state != .damaged else { throw Refusal(.itemDamaged, name.text) }
    guard !secret.alternatives.isEmpty else { throw Refusal(.itemVoided, name.text) }
    guard secret.rule != .unrestricted else { return Requirement(.nothing) }
    guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
    return Requirement(
      secret.alternatives, proven: proven(in: [facts.requestScope, facts.clientScope]),
      readerObstacle: obstacleToShownScan, keepsAs: facts.clientScope)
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
