import WhorlCrypto
import WhorlSystem
import WhorlWire

/// The user's P-256 keys, which the daemon keeps in the TPM and uses only by each one's rule.
///
///     let keys = SigningKeys()
///     let key = try await keys.create("releases")
///     let signature = try await keys.sign(archive, with: key, reason: "Publish version 2")
///
/// These are the keys of `whorl key`. Any program of the user's can ask for a signature, and none can get a
/// private key.
public struct SigningKeys: Sendable {
  private let authenticator: Authenticator

  /// The authenticator supplies the prompt. Proofs in its context do not count here: each signature takes its own
  /// proof.
  public init(authenticator: Authenticator = Authenticator()) { self.authenticator = authenticator }

  /// Makes a key, and fails if the name is taken. It prompts only if the user's vault has to be opened.
  ///
  /// - Parameters:
  ///   - name: One line of at most 100 bytes.
  ///   - access: What the user has to prove for a signature. It cannot be `unrestricted`.
  ///   - reuse: For how long after a proof the key signs without asking for another: ten minutes at most.
  public func create(_ name: String, access: AccessRule = .userPresence, reuse: Duration = .zero)
    async throws(KeychainError) -> SigningKey
  {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      var info = KeyInfo(name: name, rule: access)
      info.reuseSeconds = max(reuse.milliseconds / 1000, 0)
      return try SigningKey(request.createKey(info))
    }
  }

  /// The keys, in order of name. It shows no prompt.
  public func all() async throws(KeychainError) -> [SigningKey] {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      try request.daemon().keys().filter { $0.scope == .user }.map(SigningKey.init)
    }
  }

  /// The key of that name. It shows no prompt.
  public func key(named name: String) async throws(KeychainError) -> SigningKey {
    guard let key = try await all().first(where: { $0.name == name }) else {
      throw KeychainError(refusal: Refusal(.keyNotFound, name))
    }
    return key
  }

  /// Prompts for what the key's rule asks. Returns the ECDSA signature of the message's SHA-256, in DER.
  public func sign(_ message: some Collection<UInt8>, with key: SigningKey, reason: String? = nil)
    async throws(KeychainError) -> [UInt8]
  {
    let message = Array(message)
    return try await authenticator.performOnKeychain { (request) throws(Refusal) in
      let use = KeyUse.sign(digest: try Hash.sha256.digest(of: message))
      let keyRequest = KeyRequest(name: key.name, publicKey: Array(key.publicKey.suffix(65)), use: use)
      return Signature(raw: try request.useKey(keyRequest, reason: reason)).der
    }
  }

  /// Prompts for the password, and deletes the key for good.
  public func delete(_ name: String, reason: String? = nil) async throws(KeychainError) {
    try await authenticator.performOnKeychain { (request) throws(Refusal) in
      try request.deleteKey(named: name, reason: reason)
    }
  }
}

/// The public half of a signing key, and its settings.
public struct SigningKey: Sendable, Equatable {
  /// The key's name.
  public let name: String
  /// What the user has to prove for a signature.
  public let access: AccessRule
  /// For how long after a proof the key signs without asking for another.
  public let reuse: Duration
  /// False for a key that was made on a machine with no TPM, and is in the daemon's vault.
  public let isInTPM: Bool
  /// False if its file is damaged, or a change of fingers has made it void.
  public let isUsable: Bool
  /// The public key in X.509's form, as DER.
  public let publicKey: [UInt8]
  /// The public key as a line for `authorized_keys`.
  public let sshPublicKey: String

  init(_ info: KeyInfo) throws(Refusal) {
    name = info.name
    access = info.rule
    reuse = .seconds(info.reuseSeconds)
    isInTPM = info.place == .tpm
    isUsable = info.isUsable
    publicKey = P256Key.publicKeyHeader + info.publicKey
    sshPublicKey = try info.authorizedKeysLine()
  }
}
