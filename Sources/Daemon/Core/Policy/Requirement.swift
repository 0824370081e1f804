import WhorlWire

/// What `Policy` wants proven before an operation goes ahead. Only the core can make or change a requirement.
package struct Requirement: Sendable {
  /// Any one of these sets of factors will do.
  package let alternatives: [Factors]
  /// What has been proven so far, and counts for this operation.
  package let proven: Factors
  /// Why this request cannot use the reader now.
  package internal(set) var readerObstacle: Refusal?
  /// A match also releases the user's kept password.
  package internal(set) var releasesLoginPassword = false
  /// Where this request's proofs are kept afterwards; nil if they end with it.
  let keptScope: Proof.Scope?

  init(
    _ alternatives: [Factors], proven: Factors = Factors(), readerObstacle: Refusal? = nil, keepsAs: Proof.Scope? = nil
  ) {
    self.alternatives = alternatives
    self.proven = proven
    self.readerObstacle = readerObstacle
    self.keptScope = keepsAs
  }

  package var isMet: Bool { alternatives.contains(where: proven.isSuperset) }
  var needsProof: Bool { !alternatives.contains(where: \.isEmpty) }

  /// The factors that the first alternative still lacks, in the order in which they are asked for.
  var missingFactors: [Factors] {
    let missing = alternatives.first?.subtracting(proven) ?? []
    return [.finger, .passcode, .code].filter(missing.contains)
  }

  /// Why no dialog could meet this requirement now; nil if one could.
  var obstacleToDialog: Refusal? { dialogSteps.isEmpty ? readerObstacle : nil }

  /// The steps of a dialog, in order. Within a step any one factor will do.
  var dialogSteps: [Factors] {
    let missing = alternatives.map { $0.subtracting(proven) }
    let both = Factors.finger.union(.passcode)
    guard let obstacle = readerObstacle else {
      return missing == [Factors.finger, .passcode] ? [both] : missingFactors
    }
    if let withoutFinger = missing.first(where: { $0 == .passcode || $0 == .code }) { return [withoutFinger] }
    // The password lifts the lockout, and then the finger can follow.
    return obstacle.outcome == .lockout && missing.contains(both) ? [.passcode, .finger] : []
  }
}

extension [Factors] {
  /// A requirement of no proof. Its only alternative is the empty set of factors, which is always met.
  static var nothing: [Factors] { [[]] }
}
