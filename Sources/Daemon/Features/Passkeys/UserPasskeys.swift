import WhorlCore
import WhorlSystem
import WhorlWire

/// Every user's passkeys. They have a store of their own, which no request about signing keys reaches.
@Daemon struct UserPasskeys {
  let store: any KeyStore
  let areOn: @Daemon () -> Bool
  /// Runs each user's reads of the store one at a time, so that one user keeps at most one thread busy.
  private let readers = Limiter()

  init(store: any KeyStore, areOn: @escaping @Daemon () -> Bool) {
    self.store = store
    self.areOn = areOn
  }

  /// The stored keys of the user's passkeys, damaged ones included.
  func storedKeys(of user: String, prefix: String = "") async throws(Refusal) -> [StoredKey] {
    await readers.enter(user)
    defer { readers.leave(user) }
    return try await store.keys(of: user, prefix: prefix)
  }

  func page(after cursor: String, of user: String) async throws(Refusal) -> Page<StoredKey> {
    try await readers.inTurn(user) { () throws(Refusal) in try await store.page(after: cursor, of: user) }
  }

  /// The newest first.
  func passkeys(for site: String, of user: String) async throws(Refusal) -> [Passkey] {
    let stored = try await storedKeys(of: user, prefix: Passkey.namePrefix(for: site))
    return stored.compactMap(Passkey.init).filter { $0.site.hasSameBytes(as: site) }.sorted {
      $0.sequence > $1.sequence
    }
  }

  /// The passkeys that could serve a sign-in, the newest first. There are several only if the site has named none.
  func matches(for signIn: PasskeySignIn, of user: String) async throws(Refusal) -> [Passkey] {
    let all = try await passkeys(for: signIn.site, of: user)
    // A probe that names an id is answered at every level of `credProtect`, because Firefox probes before each sign-in.
    guard signIn.allowed.isEmpty else { return all.first { signIn.allowed.contains($0.id) }.map { [$0] } ?? [] }
    // Offer only each account's newest passkey. CTAP has a new passkey overwrite the older one, but in Whorl deleting a
    // passkey takes the password, so the older one is hidden instead.
    var accounts: Set<[UInt8]> = []
    var found: [Passkey] = []
    for passkey in all where passkey.isDiscoverable && !accounts.contains(passkey.account.id) {
      accounts.insert(passkey.account.id)
      if !signIn.isSilent || passkey.protection == .optional { found.append(passkey) }
    }
    // The accounts' names have to fit in one message.
    var room = Limits.batchBytes
    return Array(
      found.prefix { passkey in
        room -= passkey.account.label.utf8.count + 4
        return room > 0
      })
  }
}
