import WhorlSystem
import WhorlWire

/// Sets one-time codes up, and removes them. `CodeChecker` checks them.
@Daemon struct OneTimeCodes {
  let store: any CodeStore
  let owners: Owners
  let users: UserStates
  let clock: any DaemonClock
  let writers: Limiter

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let user = grant.exchange.caller.user
    switch grant.exchange.operation {
    case .checkCodesAreSetUp: if !store.hasRecord(of: user) { throw Refusal(.codeNotSetUp) }
    case .setUpCodes: try await setUp(in: grant.exchange)
    case .removeCodes:
      if store.hasRecord(of: user) { try await replaceRecord(of: user, with: nil) }
    default: throw .wrongService
    }
    return .done
  }

  /// The new key replaces the old one only when a code made from it arrives, so a failed set-up loses nothing.
  private func setUp(in exchange: Exchange) async throws(Refusal) {
    let key = SecretBytes()
    for _ in 0..<20 { key.append(.random(in: 0...255)) }
    exchange.send(.codeKey(key))

    var question = Question(.code)
    for _ in 0..<3 {
      // The user may have to install an app first, so this has no time limit.
      exchange.send(.question(question))
      try await exchange.wait { exchange.hasAnswer }
      if let code = exchange.takeAnswer(), let step = store.step(of: code, key: key, at: clock.now.wall) {
        try await owners.recordOwner(exchange.caller)
        return try await replaceRecord(of: exchange.caller.user, with: CodeRecord(key: key, lastStep: step))
      }
      question.problem = Refusal(.wrongCode)
    }
    throw Refusal(.wrongCode)
  }

  private func replaceRecord(of user: String, with record: CodeRecord?) async throws(Refusal) {
    await writers.enter(user)
    defer { writers.leave(user) }
    try await store.setRecord(record, of: user)
    users.revoke { $0.user == user && $0.factor == .code }
  }
}
