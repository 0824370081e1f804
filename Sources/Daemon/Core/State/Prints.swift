import WhorlSystem
import WhorlWire

/// The print store. A change made through it also revokes the user's finger proofs and restarts their scans.
@Daemon package final class Prints {
  package let store: any PrintStore
  private let users: UserStates
  private let readers: ReaderManager
  private var revisions: [String: Int] = [:]

  init(_ store: any PrintStore, users: UserStates, readers: ReaderManager) {
    self.store = store
    self.users = users
    self.readers = readers
  }

  /// Changes with the user's prints, so that a running request knows to read them again.
  func revision(of user: String) -> Int { revisions[user, default: 0] }

  /// Call once, at the start. `password-every` and the watch for a changed password begin at the upgrade to this
  /// daemon, and not at a user's first request.
  func recordFirstSight(of names: [String], accounts: AccountLookups) async {
    for name in names where users.lockouts[name].enrolled == nil {
      guard (try? store.fingers(of: name))?.isEmpty == false, let account = try? await accounts.account(named: name)
      else { continue }
      await users.recordFirstSight(of: account)
    }
  }

  package func save(_ print: Print, as finger: Finger, of user: String, account: Account?) async throws(Refusal) {
    if let account, try store.fingers(of: user).isEmpty { await users.recordFirstEnrolment(of: account) }
    defer { noteChange(of: user) }
    try await store.save(print, as: finger, of: user)
  }

  package func remove(_ file: EnrolledFinger) async throws(Refusal) {
    defer { noteChange(of: file.user) }
    try await store.remove(file)
  }

  package func noteChange(of user: String) {
    revisions[user, default: 0] += 1
    users.revoke { $0.user == user && $0.factor == .finger }
    readers.reassess()
  }
}
