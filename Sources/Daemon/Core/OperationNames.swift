import WhorlWire

/// How prompts and the journal name operations.
extension Operation {
  var purpose: (action: Purpose.Action, object: String) {
    switch self {
    case .authenticate: (.authenticate, "")
    case .enroll, .simulate: (.enroll, "")
    case .readSecret(let name): (.readSecret, name.text)
    case .updateSecret(let name, _, _): (.changeSecret, name.text)
    case .restoreSecret(let name, _): (.restoreSecret, name.text)
    case .storeSecret(let info, _, _): (.changeSecret, info.name.text)
    case .exportSecrets: (.exportSecrets, "")
    case .useKey(let request): (request.isSignature ? .sign : .agree, request.name)
    case .deleteKey(let name): (.deleteKey, name)
    case .registerPasskey(let registration):
      registration.isThrowAway ? (.chooseAuthenticator, "") : (.registerPasskey, registration.site)
    case .signInWithPasskey(let signIn): (.signInWithPasskey, signIn.site)
    case .deletePasskey(let name): (.deletePasskeys, name ?? "")
    default: (.other, "")
    }
  }

  /// Whether it comes through the security key's device, or could have.
  var isForAuthenticator: Bool {
    [.registerPasskey, .signInWithPasskey, .chooseAuthenticator].contains(purpose.action)
  }

  /// What the caller says that this is for.
  var claim: String { if case .useKey(let request) = self { request.claim.printable(limit: 480) } else { "" } }

  /// The first words of its verdict. Nil for a question that changes nothing and shows no secret, which is not logged.
  var action: String? {
    switch self {
    case .authenticate: "authenticate"
    case .lock: "lock"
    case .unlock: "unlock"
    case .enroll(let finger): "enroll " + finger.name
    case .deleteFingers(let finger): "delete " + (finger?.name ?? "all fingers")
    case .tidySensor(_, let tidying): "\(tidying) sensor"
    case .readSecret: "release secret"
    case .storeSecret: "store secret"
    case .updateSecret: "change secret"
    case .deleteSecret: "delete secret"
    case .deleteSecretIfEqual: "delete secret if equal"
    case .restoreSecret: "restore secret"
    case .purgeDeletedSecrets: "erase deleted secrets"
    case .passwordChanged: "carry vault over"
    case .openVault: "open vault"
    case .resetVault: "reset vault"
    case .recoverVault: "recover vault"
    case .setVaultPassphrase: "set vault passphrase"
    case .exportSecrets: "export secrets"
    case .importSecrets: "import secrets"
    case .createKey: "create key"
    case .useKey(let request): request.isSignature ? "sign with key" : "agree with key"
    case .deleteKey: "delete key"
    case .registerPasskey(let registration): registration.isThrowAway ? "choose authenticator" : "register passkey"
    case .signInWithPasskey(let signIn): signIn.isSilent ? nil : "sign in with passkey"
    case .deletePasskey(let name): name == nil ? "delete all passkeys" : "delete passkey"
    case .setUpCodes: "set up codes"
    case .removeCodes: "remove codes"
    case .enableKeyring: "keep login password"
    case .disableKeyring: "erase login password"
    case .moveAccount: "move account"
    case .deleteAccount: "delete account"
    case .relayPassword, .status, .awaitScreenLock, .listFingers, .listReaders, .claimReader, .simulate, .listSecrets,
      .describeSecret, .checkCodesAreSetUp, .describeKeyring, .listAccounts, .listKeys, .watchScans, .cancelScan,
      .listPasskeys, .listProblems, .passkeyAgreementKey, .listDeletedSecrets, .describeVault:
      nil
    }
  }

  /// The operation with its object. The object of an authentication is its PAM service, which is logged beside this.
  var summary: String {
    let object: String? =
      switch self {
      case .readSecret(let name), .updateSecret(let name, _, _), .deleteSecret(let name),
        .deleteSecretIfEqual(let name, _), .restoreSecret(let name, _):
        name.text
      case .purgeDeletedSecrets(let name): name?.text
      case .storeSecret(let info, _, _): info.name.text
      case .tidySensor(let reader, _): reader
      case .moveAccount(let old, let new): old + " to " + new
      case .createKey(let info): info.name
      case .useKey(let request): request.name
      case .deleteAccount(let name), .deleteKey(let name): name
      case .registerPasskey, .signInWithPasskey, .deletePasskey: purpose.object.isEmpty ? nil : purpose.object
      default: nil
      }
    // Of the operations that have no verdict of their own, only this one has a factor that is logged.
    return [action ?? "relay password", object].compactMap { $0 }.joined(separator: " ")
  }
}
