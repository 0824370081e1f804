import WhorlSystem
import WhorlWire

/// Proves that the user is there, to a PAM host, a client on the bus or a Swift program.
@Daemon final class Authentication: Job {
  private let challenge: Challenge
  private let onlyFinger: Finger?
  private let core: CoreJobs
  private var hasCodes = false

  init(_ challenge: Challenge, onlyWith finger: Finger?, core: CoreJobs) {
    self.challenge = challenge
    onlyFinger = finger
    self.core = core
  }

  var label: Label { Label("authenticate", shownAs: .authenticate) }

  var needs: Needs {
    let takesFinger = challenge.alternatives.contains { $0.contains(.finger) }
    var needs = Needs(
      callers: .any, usesStoredData: false, reader: takesFinger ? .scan : .none, prints: .init(of: onlyFinger))
    needs.polkitActions = [.verify]
    return needs
  }

  func needsOpenVault(of user: String) -> Bool { hasCodes }

  func lookUp(for caller: Caller, isRecheck: Bool) {
    hasCodes = challenge.asksForCode && core.parts.adapters.codes.hasRecord(of: caller.user)
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    try policy.requirement(for: challenge, userHasCodes: hasCodes)
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async -> Reply {
    if grant.caller.kind == .locker { core.screenLocks.lockerWasAuthenticated(in: exchange) }
    if grant.releasesLoginPassword { await core.features.keptPassword.release(under: grant, in: exchange) }
    return .authenticated(grant.finger)
  }
}

extension Challenge {
  var asksForCode: Bool { alternatives.contains { $0.contains(.code) } }
}
