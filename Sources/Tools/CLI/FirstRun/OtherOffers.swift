import WhorlClient
import WhorlSystem
import WhorlWire

struct KeyringOffer: Offer {
  let call: Invocation
  var title: String { tr("Open your keyring after a login by finger:") }
  /// No, since a kept password also opens the vault.
  var isDefault: Bool { false }
  var afterwards: String { tr("Keyring: %1", KeyringState.ready.summary) }

  var changes: [Change] {
    guard state == .off, !KeyringLogins().working.isEmpty else { return [] }
    return [
      Change(tr("keep your login password on the encrypted disk, where it also opens your secrets and keys")) {
        try call.connect().run(
          Request(.enableKeyring(allowingUnencryptedDisk: false)),
          ask: call.askingPassword(to: tr("go ahead"), warning: KeyringState.risks))
      }
    ]
  }

  var undoing: [Change] {
    // If the daemon cannot be asked, try anyway, so that the user hears that the password may still be kept. `whorl disable`
    // has erased it.
    guard state != .off, state != nil || Files.exists(Switch.activationFile) else { return [] }
    return [
      Change(tr("erase the password that is kept for your keyring")) {
        try call.connect().run(Request(.disableKeyring))
      }
    ]
  }

  private var state: KeyringState? { try? call.connect().keyringState() }
}

struct GitPasswordsOffer: Offer {
  private let include: GitInclude

  init(home: Home) { include = GitInclude("git-passwords.conf", in: home) }

  var title: String { tr("Keep git's passwords and tokens behind a touch:") }
  var isDefault: Bool { !GitInclude.isSet("^credential.*helper$") }
  var afterwards: String { tr("git keeps the next password that you type.") }
  var changes: [Change] {
    GitInclude.hasGit && !include.isIncluded ? [include.inclusion(tr("ask Whorl for them"))] : []
  }
  var undoing: [Change] { include.removal }
}

struct PasskeysOffer: Offer {
  var title: String { tr("Sign in to websites with passkeys:") }
  /// No, since it changes what every user's browser sees, and a passkey cannot be backed up.
  var isDefault: Bool { false }
  var afterwards: String { tr("To switch them off again, run: sudo whorl passkey disable") }

  var changes: [Change] {
    guard !Files.exists(DaemonClient.passkeyRelayPath) else { return [] }
    return [
      Change(tr("as root, let browsers see this computer as a security key")) { try runAsRoot(["passkey", "enable"]) }
    ]
  }

  /// The switch is the whole computer's, and other users' passkeys depend on it.
  var undoing: [Change] { [] }
}
