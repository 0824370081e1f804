import WhorlWire

/// A factor that a user has proven, and which requests may use that proof.
package struct Proof: Sendable {
  package enum Scope: Equatable, Sendable {
    case request(Int)
    /// The later requests of one connection.
    case client(Int)
    /// Any of the user's programs that asks for Apple's reuse duration.
    case screenUnlock
    /// Signatures with this public key, for its reuse time.
    case key([UInt8])
    /// One secret, within one running command such as git's.
    case command(Int, secret: [UInt8])

    /// True if requests of other connections can use such a proof.
    var isShared: Bool {
      switch self {
      case .key, .command: true
      case .request, .client, .screenUnlock: false
      }
    }
  }

  static let lifetime = Duration.seconds(600)

  let user: String
  let uid: UInt32?
  let factor: Factors
  var scope: Scope
  let madeAt: Instant

  var outlastsRequest: Bool { if case .request = scope { false } else { true } }

  package init(_ factor: Factors, by caller: Caller, scope: Scope, at madeAt: Instant) {
    self.user = caller.user
    self.uid = caller.uid
    self.factor = factor
    self.scope = scope
    self.madeAt = madeAt
  }
}

/// What the daemon remembers of one user.
package struct UserState: Sendable {
  package var lockout = Lockout()
  package var proofs: [Proof] = []

  func factors(provenIn scopes: [Proof.Scope], at now: Instant, within limit: Duration = Proof.lifetime) -> Factors {
    var factors = Factors()
    for proof in proofs where scopes.contains(proof.scope) {
      if let age = now.elapsed(since: proof.madeAt), age < limit { factors.insert(proof.factor) }
    }
    return factors
  }
}
