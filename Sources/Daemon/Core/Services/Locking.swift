import WhorlSystem
import WhorlWire

/// `whorl lock` and `whorl unlock`.
@Daemon struct Locking {
  let users: UserStates
  let readers: ReaderManager
  let keeper: VaultKeeper

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let user = grant.exchange.caller.user
    defer { readers.reassess() }
    switch grant.exchange.operation {
    case .lock: try await users.demandPassword(of: user)
    case .unlock:
      try await users.recordPassword(of: user, account: grant.exchange.facts.latest.account)
      try await users.lockouts.update(user) { $0.forgetRelayFailures() }
      await keeper.waitForPasswords(of: user)
    default: throw .wrongService
    }
    return .done
  }
}
