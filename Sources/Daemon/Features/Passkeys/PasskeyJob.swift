import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on passkeys, and their rules.
@Daemon final class PasskeyJob: Job {
  enum Operation {
    case list(after: String)
    /// Nil deletes them all.
    case delete(String?)
    case register(PasskeyRegistration)
    case signIn(PasskeySignIn)
    case agreementKey
  }

  /// For how many accounts one touch signs, where the prompt cannot let the user choose. Each takes a TPM a moment.
  private static let mostSignedAtOnce = 20

  private let operation: Operation
  private let passkeys: Passkeys
  /// The passkeys for a sign-in. They are found before the user is asked, and not again afterwards.
  private var matches: [Passkey] = []
  private var preload: KeyPreload?

  init(_ operation: Operation, _ passkeys: Passkeys) {
    self.operation = operation
    self.passkeys = passkeys
  }

  var label: Label {
    switch operation {
    case .list, .agreementKey: return .unlogged("list passkeys")
    case .delete(let name):
      return Label(name == nil ? "delete all passkeys" : "delete passkey", of: name, shownAs: .deletePasskeys)
    case .register(let registration):
      var label =
        registration.isThrowAway
        ? Label("choose authenticator", shownAs: .chooseAuthenticator)
        : Label("register passkey", of: registration.site, shownAs: .registerPasskey)
      label.account = registration.account.label.printable(limit: 64)
      return label
    case .signIn(let signIn):
      var label = Label("sign in with passkey", of: signIn.site, shownAs: .signInWithPasskey)
      label.isLogged = !signIn.isSilent
      let names = matches.map { $0.account.label.printable(limit: 64) }
      if names.count > 1 { label.accounts = names }
      if !names.isEmpty {
        label.account = names.prefix(Self.mostSignedAtOnce).joined(separator: tr(" or ")).printable(limit: 200)
      }
      return label
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    switch operation {
    case .list, .delete, .agreementKey: break
    case .register:
      needs.isForSecurityKey = true
      needs.allowScan()
    case .signIn(let signIn):
      needs.isForSecurityKey = true
      if !signIn.isSilent { needs.allowScan() }
    }
    return needs
  }

  func needsOpenVault(of user: String) -> Bool {
    switch operation {
    case .list, .delete, .agreementKey: false
    case .register(let registration): !registration.isThrowAway
    case .signIn(let signIn): !matches.isEmpty && !signIn.isSilent
    }
  }

  func lookUp(for caller: Caller, isRecheck: Bool) async throws(Refusal) {
    guard case .signIn(let signIn) = operation, passkeys.passkeys.areOn(), !isRecheck else { return }
    matches = try await passkeys.passkeys.matches(for: signIn, of: caller.user)
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    switch operation {
    case .list: return policy.noProof
    case .delete: return policy.typedPassword
    case .agreementKey: return try requirementOfSecurityKey(takingProof: false, under: policy)
    case .register(let registration):
      try Self.checkRequest(site: registration.site, hash: registration.clientDataHash, account: registration.account)
      guard !registration.isForDiskOrLogin else { throw Refusal(.passkeyForDiskOrLogin) }
      return try requirementOfSecurityKey(takingProof: true, under: policy)
    case .signIn(let signIn):
      try Self.checkRequest(site: signIn.site, hash: signIn.clientDataHash)
      return try requirementOfSecurityKey(takingProof: !signIn.isSilent, under: policy)
    }
  }

  /// A program that asks the daemon directly is served only when the virtual security key would serve it: while
  /// passkeys are on, and its user is at an unlocked screen.
  private func requirementOfSecurityKey(takingProof: Bool, under policy: Policy) throws(Refusal) -> Requirement {
    guard passkeys.passkeys.areOn() else { throw Refusal(.passkeysOff) }
    try policy.requireUserAtOpenScreen()
    guard takingProof else { return policy.noProof }
    // Refuse a second request, which would take the reader just as the user reaches for it to approve the first.
    guard !policy.facts.securityKeyIsBusy else { throw Refusal(.readerBusy, tr("for another passkey")) }
    try policy.requireLocalCaller()
    return try policy.proof(of: [.finger, .passcode], reuse: .none)
  }

  /// The site is signed and shown, so it must be text that a prompt shows whole.
  private static func checkRequest(site: String, hash: [UInt8], account: PasskeyAccount = PasskeyAccount())
    throws(Refusal)
  {
    guard (1...255).contains(site.utf8.count), site.printable().hasSameBytes(as: site) else {
      throw Refusal(.badRequest, tr("a site's name is one line of 1 to 255 bytes"))
    }
    guard hash.count == 32, account.id.count <= 64, max(account.name.utf8.count, account.displayName.utf8.count) <= 256
    else {
      throw Refusal(.badRequest, tr("a part of the passkey's request has the wrong size"))
    }
  }

  func prepare(in exchange: Exchange) {
    // Among several, one that cannot be loaded must not end the request.
    guard matches.count == 1, let key = matches.first?.key else { return }
    preload = passkeys.loader.preload(passkeys.source(of: key, user: exchange.caller.user), for: exchange)
  }

  /// Signs for the account that the user has picked. If the browser is to choose, this signs for all of them now, since
  /// Chromium crashes if fetching a later one fails. A passkey that is lost is then passed over.
  private func sign(_ signIn: PasskeySignIn, under grant: borrowing Grant, in exchange: Exchange) async throws(Refusal)
    -> PasskeyResponse
  {
    let chosen = exchange.chosenAccount.map { matches.dropFirst($0).prefix(1) } ?? matches.prefix(Self.mostSignedAtOnce)
    var responses: [PasskeyResponse] = []
    var failure = Refusal(.passkeyNotFound, signIn.site)
    for passkey in chosen {
      do {
        responses.append(
          try await passkeys.signIn(signIn, with: passkey, preloaded: preload.take(), under: grant, in: exchange))
      } catch {
        try exchange.throwIfCancelled()
        failure = error
      }
    }
    guard var response = responses.first else { throw failure }
    response.others = Array(responses.dropFirst())
    return response
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    switch operation {
    case .list(let cursor): return try await passkeys.list(after: cursor, of: user)
    case .agreementKey: return .keyResult(SecretBytes(try passkeys.salts.publicKey()))
    case .register(let registration):
      return .passkeyResponse(try await passkeys.register(registration, under: grant, in: exchange))
    case .signIn(let signIn):
      guard let newest = matches.first else { throw Refusal(.passkeyNotFound, signIn.site) }
      if signIn.isSilent { return .passkeyResponse(try passkeys.answerProbe(of: newest)) }
      return .passkeyResponse(try await sign(signIn, under: grant, in: exchange))
    case .delete(let name):
      try await passkeys.delete(name, of: user)
      return .done
    }
  }
}
