import WhorlSystem
import WhorlWire

/// Looks accounts up. A directory server can stall, and each lookup holds a thread meanwhile, so only a few of one
/// user's run at once.
@Daemon package struct AccountLookups {
  private let directory: any AccountDirectory
  private let limiter = Limiter(atOnce: 4, waiting: Limits.connectionsPerUser)

  init(_ directory: any AccountDirectory) { self.directory = directory }

  package func account(uid: UInt32) async throws(Refusal) -> Account? {
    try await lookUp(in: ":" + String(uid)) { await directory.account(uid: uid) }
  }

  /// Lookups queue by the user who asks. Root's queue by account name instead, because hosts such as sshd ask about
  /// every user. The colon keeps the two kinds of key apart, since no name holds one.
  package func account(named name: String, askedBy invoker: UInt32 = 0) async throws(Refusal) -> Account? {
    try await lookUp(in: invoker == 0 ? name : ":" + String(invoker)) { await directory.account(named: name) }
  }

  private func lookUp(in queue: String, _ body: @Daemon () async -> Account?) async throws(Refusal) -> Account? {
    guard await limiter.enter(queue) else { throw Refusal(.accountLookupSlow) }
    defer { limiter.leave(queue) }
    return await body()
  }
}
