import WhorlSystem
import WhorlWire

enum Ownership {
  /// The record names this account.
  case recorded
  /// No record says that the data under this name, if there is any, belongs to another account.
  case unrecorded
  /// Only the name or only the uid matches.
  case conflict(storedAs: String, presentName: String)

  var conflict: Refusal? {
    guard case .conflict(let stored, let present) = self else { return nil }
    return Refusal(.accountChanged, stored + "/" + present)
  }
}

/// Ties stored data to the account that stored it. Names and uids both get reused, so both have to match.
@Daemon package final class Owners {
  package let store: any OwnerStore
  private let accounts: AccountLookups
  /// Finds a renamed account's data without reading every record. Each hit is checked against its record.
  private var uidsByName: [String: UInt32] = [:]
  private var hasLoaded = false
  private let loaded = Condition()

  init(_ store: any OwnerStore, accounts: AccountLookups) {
    self.store = store
    self.accounts = accounts
  }

  /// Call once, at the start. Data with no record goes to the account that has its name now.
  /// Returns the names that have data or a record.
  func load() async -> [String] {
    let names = (try? await store.names()) ?? []
    for name in names { if case .owned(let uid) = store.record(of: name) { uidsByName[name] = uid } }
    hasLoaded = true
    loaded.signal()
    for name in names where store.record(of: name) == nil {
      guard let account = try? await accounts.account(named: name) else { continue }
      _ = await ownership(ofUser: name, uid: account.uid)
    }
    return names
  }

  func ownership(ofUser name: String, uid: UInt32?) async -> Ownership {
    switch store.record(of: name) {
    case .owned(let owner) where owner == uid: return .recorded
    case .incoming(let source) where store.hasData(source): return .conflict(storedAs: source, presentName: name)
    case .some where store.hasData(name): return .conflict(storedAs: name, presentName: name)
    default: break
    }
    guard let uid else { return .unrecorded }
    if store.hasData(name) {
      // If the record cannot be written, the account with this name may still use the data.
      return (try? await save(.owned(uid: uid), of: name)) == nil ? .unrecorded : .recorded
    }
    return await formerName(of: uid, now: name).map { .conflict(storedAs: $0, presentName: name) } ?? .unrecorded
  }

  /// Call before storing anything. A request can last long enough for its account to be replaced, so this checks again.
  package func recordOwner(_ caller: Caller) async throws(Refusal) {
    if let uid = caller.uid, store.record(of: caller.user) == .owned(uid: uid) { return }
    let account = try await accounts.account(named: caller.user, askedBy: caller.invoker)
    guard account?.uid == caller.uid else { throw Refusal(.unknownUser, caller.user) }
    if let conflict = await ownership(ofUser: caller.user, uid: caller.uid).conflict { throw conflict }
    if let uid = caller.uid { try await save(.owned(uid: uid), of: caller.user) }
  }

  package func save(_ record: OwnerRecord, of name: String) async throws(Refusal) {
    try await store.save(record, of: name)
    if case .owned(let uid) = record { uidsByName[name] = uid }
  }

  private func formerName(of uid: UInt32, now name: String) async -> String? {
    await loaded.wait { hasLoaded }
    for (other, owner) in uidsByName where owner == uid && other != name {
      guard store.record(of: other) == .owned(uid: uid), store.hasData(other) else { continue }
      // Two accounts may share a uid, and then each has its own data.
      if (try? await accounts.account(named: other))?.uid != uid { return other }
    }
    return nil
  }
}
