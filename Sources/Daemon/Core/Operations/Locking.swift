import WhorlSystem
import WhorlWire

/// `whorl lock`, which makes the password due, and `whorl unlock`, which lifts every lock on the finger.
@Daemon final class Locking: Job {
  enum Direction { case lock, unlock }

  private let direction: Direction
  private let core: CoreJobs

  init(_ direction: Direction, core: CoreJobs) {
    self.direction = direction
    self.core = core
  }

  var label: Label { Label(direction == .lock ? "lock" : "unlock") }
  var needs: Needs { Needs(callers: .any, usesStoredData: false) }

  func requirement(under policy: Policy) -> Requirement { direction == .lock ? policy.noProof : policy.passwordOrRoot }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    let users = core.parts.users
    defer { core.parts.readers.reassess() }
    switch direction {
    case .lock: try await users.demandPassword(of: user)
    case .unlock:
      try await users.recordPassword(of: user, account: grant.account)
      try await users.lockouts.update(user) { $0.forgetRelayFailures() }
      await core.parts.ports.recordPassword(typedBy: grant.caller, at: exchange.facts.location)
      await core.features.vault.waitForPasswords(of: user)
    }
    return .done
  }
}
