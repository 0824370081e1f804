import Whorl
import WhorlCLI
import WhorlSystem
import WhorlWire

/// Lists secrets by name. It never shows a value.
@MainActor final class SecretsPage: Page {
  let title = tr("Secrets")
  let iconName = "dialog-password-symbolic"
  private let secrets = RowGroup(tr("Secrets"), whenEmpty: tr("None yet."))
  private let deleted = RowGroup(
    tr("Deleted or replaced"), description: tr("These can be restored for 30 days."), whenEmpty: tr("None."))
  private let dialogs: Dialogs

  init(_ dialogs: Dialogs) { self.dialogs = dialogs }

  var groups: [RowGroup] { [secrets, deleted] }

  func reload() {
    secrets.load(
      { try Self.fromOpenVault { try $0.items(askingTPM: true) } }, { [self] in $0?.map(row) ?? [closedVault] })
    deleted.load(
      { try Self.fromOpenVault { try $0.deletedItems() } }, { [self] in $0?.reversed().map(row) ?? [closedVault] })
  }

  /// Returns nil if the vault is closed, since looking at the page must not open a prompt.
  private nonisolated static func fromOpenVault<Value>(_ work: (PendingRequest) throws -> Value) throws -> Value? {
    var authenticator = Authenticator()
    authenticator.allowsInteraction = false
    do { return try work(PendingRequest(by: authenticator)) } catch let refusal as Refusal where refusal.isVaultClosed {
      return nil
    }
  }

  private var closedVault: Row {
    let open = Row.Control.button(tr("Open")) { [dialogs] in
      dialogs.run(.openVault, heading: tr("Open your secrets and keys"))
    }
    return Row(tr("Your vault is closed."), controls: [open])
  }

  private func row(for secret: ItemInfo) -> Row {
    let deletion = Row.Control.button(tr("Delete")) { [dialogs] in
      dialogs.run(.deleteSecret(secret.name), heading: tr("Delete the secret %1", secret.name.text))
    }
    return Row(secret.name.account, Self.details(of: secret), controls: [deletion])
  }

  private func row(for item: DeletedItem) -> Row {
    let details = Self.details(of: item.info) + [localTime(item.deleted, format: "%x %R")]
    return Row(item.info.name.account, details, controls: [.button(tr("Restore")) { [self] in restore(item) }])
  }

  private static func details(of secret: ItemInfo) -> [String?] {
    [secret.name.service == "whorl" ? nil : secret.name.service, secret.rule.title] + Usability(secret).remarks
  }

  /// Restoring takes whatever the secret's rule does, so it goes through the sheet like any program's request.
  private func restore(_ item: DeletedItem) {
    var authenticator = Authenticator()
    authenticator.fallbackTitle = ""
    inBackground { [authenticator] in
      try PendingRequest(by: authenticator).send(.restoreSecret(item.info.name, version: item.version), reason: nil)
    } then: { [dialogs] result in
      guard case .failure(let refusal) = result else { return dialogs.afterChange() }
      dialogs.finish(tr("Restore the secret %1", item.info.name.text), with: refusal)
    }
  }
}
