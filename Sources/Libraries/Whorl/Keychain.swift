import WhorlClient
import WhorlWire

/// What has to be proven before the daemon releases an item.
public typealias AccessRule = WhorlWire.AccessRule

/// Secrets that the daemon keeps for this user, and releases only by each one's rule.
///
///     let keychain = Keychain(service: "org.example.Notes")
///     try await keychain.set(key, for: "database", access: .biometryCurrentSet)
///     let key = try await keychain.value(for: "database", reason: "Open your notes")
///
/// Services keep names apart; they do not keep programs apart. Any program of the user's can ask for any item.
///
/// After a restart, the first call asks for the user's password, unless they have typed it already.
public struct Keychain: Sendable {
  /// An item, without its value.
  public struct Item: Sendable, Equatable {
    /// The item's name within the service.
    public let account: String
    /// What has to be proven to read the item.
    public let access: AccessRule
    /// True if the item can never be read again, because the fingers have changed or its TPM has been cleared.
    public let isVoid: Bool
    /// True if the item's file has been damaged.
    public let isDamaged: Bool
  }

  /// The name that this program's items go under.
  public let service: String
  private let authenticator: Authenticator

  /// Give the authenticator a context to read several items with one touch.
  public init(service: String, authenticator: Authenticator = Authenticator()) {
    self.service = service
    self.authenticator = authenticator
  }

  /// Stores up to 64 KiB, replacing any item of that name. It asks for a proof only if it replaces an item that has a
  /// different rule.
  public func set(_ value: some Collection<UInt8>, for account: String, access: AccessRule = .userPresence)
    async throws(KeychainError)
  {
    let info = ItemInfo(name: name(account), rule: access)
    let value = SecretBytes(value.prefix(Limits.itemBytes + 1))
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      try request.add(info, value, replacing: true)
    }
  }

  /// Prompts for what the item's rule asks, and returns the value.
  public func value(for account: String, reason: String? = nil) async throws(KeychainError) -> [UInt8] {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      Array(try request.read(name(account), reason: reason).value)
    }
  }

  /// Gives an item another rule, after prompting for what its present rule asks.
  public func setAccess(_ access: AccessRule, for account: String, reason: String? = nil) async throws(KeychainError) {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      try request.update(name(account), value: nil, reason: reason) { $0.rule = access }
    }
  }

  /// Deletes an item, with no proof. The user can restore it for 30 days.
  public func remove(_ account: String) async throws(KeychainError) {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in try request.remove(name(account)) }
  }

  /// This service's items, in order of account. It takes no proof.
  public func items() async throws(KeychainError) -> [Item] {
    let own = try await authenticator.performOnKeychain { (request) throws(Refusal) in try request.items() }
      .filter {
        $0.name.service == service
      }
    // If an account has an item with no variant, list only that one, because the other calls cannot reach its variants.
    let plainAccounts = Set(own.filter { $0.name.variant == "" }.map(\.name.account))
    return own.filter { $0.name.variant == "" || !plainAccounts.contains($0.name.account) }.map {
      Item(
        account: $0.name.account, access: $0.rule, isVoid: $0.alternatives.isEmpty,
        isDamaged: $0.state == .damaged && !$0.isLost)
    }
  }

  private func name(_ account: String) -> ItemName { ItemName(service: service, account: account) }

}

extension Authenticator {
  func performOnKeychain<Value: Sendable>(
    _ work: @escaping @Sendable (PendingRequest) throws(Refusal) -> Value
  ) async throws(KeychainError) -> Value {
    do { return try await perform(work) } catch { throw KeychainError(refusal: error) }
  }
}

/// Why a call of ``Keychain`` or ``SigningKeys`` failed. Nothing has been changed.
public struct KeychainError: Error, Sendable, CustomStringConvertible {
  /// The kinds of error.
  public enum Code: Sendable, Equatable {
    /// There is no such item.
    case notFound
    /// A finger was added or removed, or the TPM was cleared, and the item can never be read again.
    case void
    /// The item's file has been damaged.
    case damaged
    /// The item is too large, or the user has too many.
    case limitExceeded
    /// The name is not allowed, or belongs to several items that only `SecItem` calls can tell apart. For a new key,
    /// this also means that the name is taken, or that a key cannot have that rule or reuse time.
    case invalidName
    /// The vault's key, the TPM or the disk cannot be used now.
    case storage
    /// The rule was not satisfied, or the daemon was not reached.
    case authentication(AuthenticationError.Code)
  }

  package let refusal: Refusal

  /// The kind of error.
  public var code: Code {
    switch refusal.cause {
    case .itemNotFound, .keyNotFound: .notFound
    case .itemVoided, .keyVoided, .tpmCleared: .void
    case .itemDamaged, .keyDamaged: .damaged
    case .itemTooLarge, .tooManyItems, .tooManyKeys, .tooManyDeleted: .limitExceeded
    case .badRequest, .itemExists, .itemAmbiguous, .keyExists: .invalidName
    case .vaultKeyUnavailable, .storageFailure, .tpmFailure, .cryptoFailure: .storage
    case .proofMissing: .authentication(.failed)
    default: .authentication(AuthenticationError(refusal).code)
    }
  }

  /// What happened and what to do next, for the user, in their language.
  public var message: String { refusal.message }

  /// The same as ``message``.
  public var description: String { message }

  /// The same as ``message``.
  public var localizedDescription: String { message }
}
