/// What a touch is for, as the daemon knows it.
package struct Purpose: Sendable, WireRecord {
  package enum Action: UInt8, Sendable {
    case authenticate, enroll, readSecret, changeSecret, exportSecrets, sign, agree, deleteKey
    case registerPasskey, signInWithPasskey, chooseAuthenticator, deletePasskeys
    case openVault, restoreSecret
    /// An action that only a newer daemon knows.
    case other = 255
  }

  /// The executable of the program that asks. For `whorl` and for whorl-agent, it is that of the program behind them.
  package let program: String
  package let pid: Int32
  package var action: Action
  /// What the action applies to, such as the name of a secret or a key.
  package let object: String
  /// What the program says that the touch is for, which the daemon cannot check. It may be empty.
  package var claim = ""
  /// For how long the key will then sign with no further proof.
  package var reuseSeconds = 0
  /// For a passkey, the account at the site that `object` names. Nil if the user has no passkey that the site asks for.
  package var account: String?
  /// The accounts among which the user can choose, if there are several. Until they have, `account` names them all.
  package var accounts: [String] = []
  /// True if root has installed `program`, and that program is known to be the one that asks. Only then may a prompt
  /// show it by an app's name.
  package var isInstalled = false
  /// The id of the Flatpak that the request comes from.
  package var flatpakID: String?
  /// True if the request comes through whorl-agent, which has made `claim` from the data that is to be signed.
  package var isThroughAgent = false

  package init(program: String, pid: Int32, action: Action, object: String = "") {
    self.program = program
    self.pid = pid
    self.action = action
    self.object = object
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(
      program: try fields.next(), pid: try fields.next(), action: Action(rawValue: try fields.next()) ?? .other,
      object: try fields.next())
    claim = try fields.next()
    reuseSeconds = try fields.next()
    account = try fields.next()
    guard !fields.isAtEnd else { return }
    isInstalled = try fields.next()
    flatpakID = try fields.next()
    isThroughAgent = try fields.next()
    accounts = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(program).put(pid).put(action.rawValue).put(object).put(claim).put(reuseSeconds).put(account)
    writer.put(isInstalled).put(flatpakID).put(isThroughAgent).put(accounts)
  }

  /// The action in words, to complete the sentence "… asks you to".
  package var text: String {
    let object = object.printable(limit: 255)
    return switch action {
    case .authenticate, .other: tr("authenticate")
    case .enroll: tr("enrol a finger")
    case .readSecret: tr("release the secret “%1”", object)
    case .changeSecret: tr("change the secret “%1”", object)
    case .restoreSecret: tr("restore the secret “%1”", object)
    case .openVault: tr("open your vault of secrets and keys")
    case .exportSecrets: tr("export all secrets")
    case .sign where reuseSeconds > 0:
      tr("sign with the key “%1”, now and for the next %2 s", object, String(reuseSeconds))
    case .sign: tr("sign with the key “%1”", object)
    case .agree: tr("make a shared secret with the key “%1”", object)
    case .deleteKey: tr("delete the key “%1”", object)
    case .registerPasskey: tr("make a passkey for %1, as “%2”", object, account ?? "")
    case .signInWithPasskey:
      account.map { tr("sign in to %1, as “%2”", object, $0) }
        ?? tr("tell %1 that this computer has no passkey for it", object)
    case .chooseAuthenticator: tr("choose this computer as the security key, which may have no passkey for the site")
    case .deletePasskeys:
      object.isEmpty ? tr("delete all passkeys, after which sites may be out of reach") : tr("delete a passkey")
    }
  }

  /// The claim, marked as the program's own word unless whorl-agent has made it. Nil if there is none.
  package var claimText: String? {
    claim.isEmpty ? nil : isThroughAgent ? claim.printable() : tr("It says: “%1”", claim)
  }
}
