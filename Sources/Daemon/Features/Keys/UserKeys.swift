import WhorlCore
import WhorlSystem
import WhorlWire

/// Every user's signing keys: those on disk, and those that last only as long as a process.
@Daemon final class UserKeys {
  private struct TemporaryKey {
    let user: String
    let key: StoredKey
    let privatePart: SecretBytes
    let maker: () -> ProcessState?
  }

  /// Each temporary key holds a descriptor, by which the daemon sees that its process has ended, so their number is
  /// limited.
  private static let mostTemporaryKeys = 64

  let store: any KeyStore
  private let prints: any PrintStore
  private let processes: any ProcessTable
  private var temporary: [TemporaryKey] = []

  init(_ store: any KeyStore, prints: any PrintStore, processes: any ProcessTable) {
    self.store = store
    self.prints = prints
    self.processes = processes
  }

  /// The key, with its state judged against the user's present fingers.
  func key(named name: String, of user: String) async throws(Refusal) -> StoredKey? {
    try KeyInfo.check(name: name)
    let stored = store.key(named: name, of: user)
    guard let key = temporaryKey(named: name, of: user)?.key ?? stored else { return nil }
    return try await markingVoid([key], of: user).first
  }

  /// Those on disk, in order of name.
  func page(after cursor: String, of user: String) async throws(Refusal) -> Page<StoredKey> {
    let page = try await store.page(after: cursor, of: user)
    return Page(try await markingVoid(page.entries, of: user), next: page.next)
  }

  func highestSequence(of user: String) async throws(Refusal) -> Int64 {
    var highest: Int64 = 0
    try await Page.forEachEntry(of: { cursor throws(Refusal) in try await store.page(after: cursor, of: user) }) {
      highest = max(highest, $0.info.sequence)
    }
    return highest
  }

  func privatePart(of key: StoredKey, user: String) async throws(Refusal) -> SecretBytes {
    guard key.info.scope == .process else { return try await store.privatePart(of: key, user: user) }
    guard let kept = temporaryKey(named: key.info.name, of: user) else { throw Refusal(.keyNotFound, key.info.name) }
    return kept.privatePart
  }

  func requireRoom(in scope: KeyInfo.Scope, of user: String) async throws(Refusal) {
    forgetOrphans()
    let limit = scope == .process ? Self.mostTemporaryKeys : Limits.keysPerUser
    let count =
      scope == .process ? temporary.count { $0.user == user } : try await store.count(of: user)
    guard count < limit else { throw Refusal(.tooManyKeys, String(limit)) }
  }

  func add(_ info: KeyInfo, _ new: NewKey, for caller: Caller) async throws(Refusal) {
    let privatePart = new.privatePart
    let enrolment = info.rule.fingers == .currentSet ? try await prints.enrolmentToken(of: caller.user) : []
    let key = StoredKey(info: info, enrolment: enrolment, anchor: new.anchor)
    guard info.scope == .process else { return try await store.save(key, privatePart: privatePart, of: caller.user) }
    temporary.append(
      TemporaryKey(user: caller.user, key: key, privatePart: privatePart, maker: processes.watch(caller)))
  }

  func remove(_ key: KeyInfo, of user: String) async throws(Refusal) {
    guard key.scope == .process else { return try await store.remove(key.name, of: user) }
    temporary.removeAll { $0.user == user && $0.key.info.name == key.name }
  }

  private func temporaryKey(named name: String, of user: String) -> TemporaryKey? {
    forgetOrphans()
    return temporary.first { $0.user == user && $0.key.info.name == name }
  }

  private func forgetOrphans() { temporary.removeAll { $0.maker() == nil } }

  private func markingVoid(_ keys: [StoredKey], of user: String) async throws(Refusal) -> [StoredKey] {
    guard keys.contains(where: { $0.info.rule.fingers == .currentSet }) else { return keys }
    let token = try await prints.enrolmentToken(of: user)
    return keys.map { key in
      var key = key
      if key.info.rule.fingers == .currentSet, key.enrolment != token { key.info.state = .fingersChanged }
      return key
    }
  }
}
