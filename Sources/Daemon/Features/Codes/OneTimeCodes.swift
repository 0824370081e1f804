import WhorlCore
import WhorlSystem
import WhorlWire

/// Sets one-time codes up, and removes them. The core's `CodeChecker` checks them.
@Daemon struct OneTimeCodes {
  let store: any CodeStore
  let core: CoreParts

  /// The new key replaces the old one only when a code made from it arrives, so a failed set-up loses nothing.
  func setUp(for caller: Caller, in exchange: Exchange) async throws(Refusal) {
    let key = SecretBytes()
    for _ in 0..<20 { key.append(.random(in: 0...255)) }
    exchange.send(.codeKey(key))

    var question = Question(.code)
    for _ in 0..<3 {
      // The user may have to install an app first, so this has no time limit.
      exchange.send(.question(question))
      try await exchange.wait { exchange.hasAnswer }
      if let code = exchange.takeAnswer(), let step = store.step(of: code, key: key, at: core.clock.now.wall) {
        try await core.owners.recordOwner(caller)
        return try await replaceRecord(of: caller.user, with: CodeRecord(key: key, lastStep: step))
      }
      question.problem = Refusal(.wrongCode)
    }
    throw Refusal(.wrongCode)
  }

  func replaceRecord(of user: String, with record: CodeRecord?) async throws(Refusal) {
    await core.vaultWriters.enter(user)
    defer { core.vaultWriters.leave(user) }
    try await store.setRecord(record, of: user)
    core.users.revokeCodeProofs(of: user)
  }
}
