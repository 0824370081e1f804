import WhorlSystem
import WhorlWire

/// The print store, with all that has to follow a change to it.
@Daemon package final class Prints {
  let store: any PrintStore
  private let users: UserStates
  private let readers: ReaderManager
  private let keptPasswords: KeptPasswords
  private var revisions: [String: Int] = [:]

  init(_ store: any PrintStore, users: UserStates, readers: ReaderManager, keptPasswords: KeptPasswords) {
    self.store = store
    self.users = users
    self.readers = readers
    self.keptPasswords = keptPasswords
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

  func save(_ print: Print, as finger: Finger, for caller: Caller, account: Account?) async throws(Refusal) {
    if let account, try store.fingers(of: caller.user).isEmpty { await users.recordFirstEnrolment(of: account) }
    do {
      defer { noteChange(of: caller.user) }
      try await store.save(print, as: finger, of: caller.user)
    }
    // Root and administrators add fingers without the user's password.
    if caller.peer.uid != 0, caller.peer.uid == caller.uid { await keptPasswords.trust(print, of: caller.user) }
  }

  func remove(_ file: EnrolledFinger) async throws(Refusal) {
    do {
      defer { noteChange(of: file.user) }
      try await store.remove(file)
    }
    try await keptPasswords.eraseIfNoFingerIsLeft(of: file.user)
  }

  package func noteChange(of user: String) {
    revisions[user, default: 0] += 1
    users.revoke { $0.user == user && $0.factor == .finger }
    readers.reassess()
  }
}
