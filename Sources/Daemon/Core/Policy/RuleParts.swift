import WhorlSystem
import WhorlWire

/// For how long a proof goes on serving after the request that it was made for.
package enum ProofReuse: Sendable {
  case none
  /// The later requests of the same connection. This is Apple's context.
  case onConnection
  /// Signatures with this public key, for its owner's reuse time.
  case withKey([UInt8], seconds: Int)
  /// The same secret, for a minute, within one git command. `GitCommands` gives each its number.
  case inCommand(Int, secret: [UInt8])

  package static let secondsInCommand = 60
}

/// The building blocks of a job's rule: the requirements that it can choose, and the checks that it can add.
extension Policy {
  // MARK: Requirements

  package var noProof: Requirement { Requirement(.nothing) }

  /// The user types the password now. No earlier proof counts.
  package var typedPassword: Requirement { Requirement([.passcode], proven: proven(in: [facts.requestScope])) }

  package var passwordOrRoot: Requirement { caller.isRoot ? noProof : typedPassword }

  /// What enrolling or deleting a finger requires. On the bus it is nothing more, because polkit has asked for the
  /// password, and `Presence` has kept a finger from answering that question.
  package var changeOfFingers: Requirement { caller.door == .bus ? noProof : passwordOrRoot }

  /// Any one of these sets of factors, in a prompt that the user can see. An unlock of the screen never counts.
  package func proof(of alternatives: [Factors], reuse: ProofReuse) throws(Refusal) -> Requirement {
    try requireAccountPassword()
    var proven = proven(in: [facts.requestScope])
    let kept = keptProofs(for: reuse)
    if let kept { proven.formUnion(self.proven(in: [kept.scope], within: kept.lifetime)) }
    return Requirement(alternatives, proven: proven, readerObstacle: obstacleToShownScan, keepsAs: kept?.scope)
  }

  private func keptProofs(for reuse: ProofReuse) -> (scope: Proof.Scope, lifetime: Duration)? {
    switch reuse {
    case .none: return nil
    case .onConnection: return (facts.clientScope, Proof.lifetime)
    case .withKey(let publicKey, let seconds):
      // Reuse applies only to a caller at the seat. A remote caller neither uses a kept proof nor leaves one behind.
      guard seconds > 0, Presence(caller: caller, facts: facts).obstacle == nil else { return nil }
      return (.key(publicKey), min(.seconds(seconds), Proof.lifetime))
    case .inCommand(let command, let secret):
      guard Presence(caller: caller, facts: facts).obstacle == nil else { return nil }
      return (.command(command, secret: secret), .seconds(ProofReuse.secondsInCommand))
    }
  }

  // MARK: Requirements that also say why the reader cannot be used

  /// Requires no proof, and reports the obstacle that an authentication would meet. `whorl status` uses it.
  package var noProofWithReaderState: Requirement { Requirement(.nothing, readerObstacle: fingerObstacle) }

  package var claimOfReader: Requirement { Requirement(.nothing, readerObstacle: claimObstacle) }

  package func enrolment(after proof: Requirement) -> Requirement {
    var requirement = proof
    requirement.readerObstacle = enrolmentObstacle
    return requirement
  }

  // MARK: Checks

  package func requireAccountPassword() throws(Refusal) { if !facts.hasPassword { throw Refusal(.passcodeNotSet) } }

  /// A secret or a key whose rule its user could never satisfy would be lost as it is stored.
  package func requireUserCanSatisfy(_ rule: AccessRule) throws(Refusal) {
    if rule != .unrestricted { try requireAccountPassword() }
    if rule.needsFinger, try facts.fingers.get().allSatisfy({ $0.print == nil }) { throw Refusal(.noPrints) }
  }

  /// The user's session is the one on the screen, and is not locked.
  package func requireUserAtOpenScreen() throws(Refusal) {
    guard !facts.ignoresPresence else { return }
    if facts.seat.logindIsAway, let problem = CallerLocation.unknown.problem { throw problem }
    if facts.seat.sessions != nil, facts.seat.activeSession?.uid != caller.uid { throw Refusal(.inactiveSession) }
    if let screenLock = facts.screenLock { throw screenLock }
  }

  package func requireLocalCaller() throws(Refusal) {
    if let absence = Presence(caller: caller, facts: facts).obstacle, absence.cause == .remote { throw absence }
  }
}
