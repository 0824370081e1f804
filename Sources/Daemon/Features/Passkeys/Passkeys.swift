import WhorlCore
import WhorlCrypto
import WhorlSystem
import WhorlWire

/// Passkeys. The daemon builds all that one of them signs, so no caller can have it sign anything else.
@Daemon struct Passkeys {
  let vault: any Vault
  let passkeys: UserPasskeys
  let loader: KeyLoader
  let losses: TPMLosses
  let owners: Owners
  let clock: any DaemonClock
  let salts = SaltExchange()
  /// Each user's changes run one at a time.
  let writers = Limiter()

  init(in vault: any Vault, areOn: @escaping @Daemon () -> Bool, loader: KeyLoader, losses: TPMLosses, core: CoreParts)
  {
    self.vault = vault
    passkeys = UserPasskeys(store: vault.passkeys, areOn: areOn)
    self.loader = loader
    self.losses = losses
    owners = core.owners
    clock = core.clock
  }

  // MARK: Registering and signing in

  func register(_ registration: PasskeyRegistration, under grant: borrowing Grant, in exchange: Exchange)
    async throws(Refusal)
    -> PasskeyResponse
  {
    let caller = grant.caller
    await writers.enter(caller.user)
    defer { writers.leave(caller.user) }
    let others = try await passkeys.passkeys(for: registration.site, of: caller.user)
    for other in others where registration.excluded.contains(other.id) {
      // An excluded passkey that the TPM has lost does not count, so that the site can register its replacement.
      if await !loader.isLost(other.key) { throw Refusal(.passkeyExcluded, registration.site) }
    }
    guard try await passkeys.store.count(of: caller.user) < Limits.passkeysPerUser else {
      throw Refusal(.tooManyKeys, String(Limits.passkeysPerUser))
    }

    let new = try await loader.create(for: caller.user)
    var response = PasskeyResponse()
    response.credentialID = randomBytes(32)
    response.signedData = try AuthenticatorData.forRegistration(
      registration, id: response.credentialID, publicKey: new.publicKey)
    // This is self-attestation: the new key signs its own registration.
    let key = KeySource(publicKey: new.publicKey, place: new.place, anchor: new.anchor) { new.privatePart }
    response.signature = try await sign(
      response.signedData + registration.clientDataHash, with: key, preloaded: nil, under: grant, in: exchange)
    guard !registration.isThrowAway else { return response }

    var info = try Passkey.describe(
      registration, id: response.credentialID, sequence: (others.first?.sequence ?? 0) + 1)
    info.publicKey = new.publicKey
    info.place = new.place
    info.created = clock.now.wall
    let privatePart = SecretBytes(randomBytes(Passkey.secretSize))
    privatePart.append(contentsOf: new.privatePart)
    try exchange.throwIfCancelled()
    try await owners.recordOwner(caller)
    try await passkeys.store.save(StoredKey(info: info, anchor: new.anchor), privatePart: privatePart, of: caller.user)
    return response
  }

  func signIn(
    _ signIn: PasskeySignIn, with passkey: Passkey, preloaded preload: KeyPreload?, under grant: borrowing Grant,
    in exchange: Exchange
  )
    async throws(Refusal) -> PasskeyResponse
  {
    let user = grant.caller.user
    // This also fails if the passkey has been deleted while the user was being asked.
    let secret = SecretBytes(
      try await passkeys.store.privatePart(of: passkey.key, user: user).prefix(Passkey.secretSize))
    var secrets: [UInt8]?
    if passkey.hasHMACSecret, let given = signIn.salts { secrets = try salts.answer(given, with: secret) }

    var response = PasskeyResponse()
    response.credentialID = passkey.id
    response.signedData = try AuthenticatorData.forSignIn(to: passkey.site, encryptedSecrets: secrets)
    response.signature = try await sign(
      response.signedData + signIn.clientDataHash, with: source(of: passkey.key, user: user), preloaded: preload,
      under: grant, in: exchange)
    response.account = passkey.isDiscoverable ? passkey.account : nil
    return response
  }

  /// Answers a silent probe. The reply has the shape of a sign-in, as clients expect, but its signature is random
  /// bytes.
  func answerProbe(of passkey: Passkey) throws(Refusal) -> PasskeyResponse {
    var response = PasskeyResponse()
    response.credentialID = passkey.id
    response.signedData = try AuthenticatorData.forSilentProbe(of: passkey.site)
    response.signature = Signature(raw: randomBytes(64)).der
    return response
  }

  private func sign(
    _ data: [UInt8], with key: KeySource, preloaded preload: KeyPreload?, under grant: borrowing Grant,
    in exchange: Exchange
  ) async throws(Refusal) -> [UInt8] {
    let use = KeyUse.sign(digest: try Hash.sha256.digest(of: data))
    return Signature(raw: try await loader.use(key, for: use, preloaded: preload, under: grant, in: exchange)).der
  }

  func source(of key: StoredKey, user: String) -> KeySource {
    KeySource(publicKey: key.info.publicKey, place: key.info.place, anchor: key.anchor) {
      [store = passkeys.store] () throws(Refusal) in
      SecretBytes(try await store.privatePart(of: key, user: user).dropFirst(Passkey.secretSize))
    }
  }

  // MARK: Listing and deleting

  func list(after cursor: String, of user: String) async throws(Refusal) -> Reply {
    let page = try await passkeys.page(after: cursor, of: user)
    if page.entries.isEmpty { try vault.refuseIfDamaged(for: user) }
    let lostNames = await losses.names(among: page.entries, of: user)
    let infos = page.entries.map { key in
      let passkey = Passkey(key)
      var info = PasskeyInfo()
      info.name = key.info.name
      info.site = passkey?.site ?? ""
      info.account = passkey?.account.label ?? ""
      info.isDiscoverable = passkey?.isDiscoverable ?? false
      info.place = key.info.place
      info.created = key.info.created
      info.isDamaged = passkey == nil
      info.isLost = lostNames.contains(key.info.name)
      return info
    }
    return .passkeys(infos, next: page.next)
  }

  func delete(_ name: String?, of user: String) async throws(Refusal) {
    await writers.enter(user)
    defer { writers.leave(user) }
    let names = try await passkeys.storedKeys(of: user, prefix: name ?? "").map(\.info.name).filter { name ?? $0 == $0 }
    if let name, names.isEmpty { throw Refusal(.passkeyNotFound, name) }
    for name in names { try await passkeys.store.remove(name, of: user) }
  }
}
