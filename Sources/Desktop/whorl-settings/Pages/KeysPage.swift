import WhorlCLI
import WhorlClient
import WhorlSystem
import WhorlWire

@MainActor final class KeysPage: Page {
  let title = tr("Keys")
  let iconName = "channel-secure-symbolic"
  private let keys = RowGroup(tr("SSH and signing keys"), whenEmpty: tr("None yet. To make one, run: whorl setup"))
  private let passkeys = RowGroup(tr("Passkeys"), whenEmpty: tr("None yet."))
  private let dialogs: Dialogs

  init(_ dialogs: Dialogs) { self.dialogs = dialogs }

  var groups: [RowGroup] { [keys, passkeys] }

  func reload() {
    keys.load({ try connectToDaemon().keys(askingTPM: true) }, { [self] in $0.map(row) })
    passkeys.load(
      { try connectToDaemon().passkeys().sorted { ($0.site, $0.account) < ($1.site, $1.account) } },
      { [self] in $0.map(row) })
  }

  private func row(for key: KeyInfo) -> Row {
    let details = [
      key.place == .tpm ? tr("In the TPM") : tr("In your vault"), localTime(key.created, format: "%x"),
      key.program.isEmpty ? nil : tr("only for %1", key.program),
    ]
    let deletion = Row.Control.button(tr("Delete")) { [dialogs] in
      dialogs.run(
        .deleteKey(key.name), heading: tr("Delete the key %1", key.name), warning: warning(beforeDeletingKey: key.name))
    }
    return Row(key.name, details + Usability(key).remarks, controls: [deletion])
  }

  private func row(for passkey: PasskeyInfo) -> Row {
    let deletion = Row.Control.button(tr("Delete")) { [dialogs] in
      dialogs.run(
        .deletePasskey(passkey.name), heading: tr("Delete the passkey of %1 for %2", passkey.account, passkey.site),
        warning: tr("A site may become unreachable if you have no other way in."))
    }
    guard !passkey.isDamaged else { return Row(tr("damaged"), controls: [deletion]) }
    let details = [passkey.account, localTime(passkey.created, format: "%x")] + Usability(passkey).remarks
    return Row(passkey.site, details, controls: [deletion])
  }
}
