import WhorlCLI
import WhorlClient
import WhorlWire

/// The user's fingers, and what they are used for.
@MainActor final class FingersPage: Page {
  let title = tr("Fingers")
  let iconName = "auth-fingerprint-symbolic"
  private let fingers = RowGroup(tr("Your fingers"))
  private let uses = RowGroup(tr("Use them for"), description: tr("Your password always works."))
  private let dialogs: Dialogs

  init(_ dialogs: Dialogs) { self.dialogs = dialogs }

  var groups: [RowGroup] { [fingers, uses] }

  func reload() {
    fingers.load({ try connectToDaemon().status() }, rows)
    uses.load(
      { (uses: try connectToDaemon().uses(), keyring: try? connectToDaemon().keyringState()) },
      { [self] in $0.uses.map(row) + ($0.keyring.map { [row(for: $0)] } ?? []) })
  }

  private func rows(for status: Status) -> [Row] {
    var rows = status.fingers.map { finger in
      Row(Self.name(of: finger), controls: [.button(tr("Test")) { [self] in test(finger) }, removal(of: finger)])
    }
    if let lock = status.biometrics, lock.cause.isLiftedByPassword {
      let unlock = Row.Control.button(tr("Unlock")) { [dialogs] in dialogs.run(.unlock, heading: tr("Lift the lock")) }
      rows.insert(Row(lock.message, controls: [unlock]), at: 0)
    }
    guard let reader = status.reader else { return rows + [Row(Refusal(.noReader).message)] }
    let free = Finger.inOrderOfOffer.filter { !status.fingers.contains($0) }
    guard !free.isEmpty else { return rows }
    let add = Row.Control.choice(free.map(Self.name), button: tr("Add")) { [self] index in
      if free.indices.contains(index) {
        change(.enroll(free[index]), heading: tr("Add your %1", free[index].spokenName))
      }
    }
    return rows + [Row(tr("Add a finger"), [reader], controls: [add])]
  }

  private static func name(of finger: Finger) -> String {
    finger.spokenName.prefix(1).uppercased() + finger.spokenName.dropFirst()
  }

  private func removal(of finger: Finger) -> Row.Control {
    .button(tr("Remove")) { [self] in change(.deleteFingers(finger), heading: tr("Remove your %1", finger.spokenName)) }
  }

  private func change(_ operation: Operation, heading: String) {
    var options = ScanOptions()
    options.confirmsLosses = true
    Conversation(heading: heading, dialogs: dialogs).start(Request(operation, scan: options))
  }

  private func test(_ finger: Finger) {
    var options = ScanOptions()
    options.finger = finger
    Conversation(heading: tr("Test your %1", finger.spokenName), dialogs: dialogs).start(
      Request(.authenticate(.finger), scan: options))
  }

  private func row(for report: UseReport) -> Row {
    let toggle = Row.Control.toggle(isOn: report.isOn) { [dialogs] isOn in
      dialogs.run(.setUse(report.use, isOn: isOn), heading: tr("Use your finger for: %1", report.use.title))
    }
    return Row(report.use.title, [report.limit], controls: [toggle])
  }

  private func row(for keyring: KeyringState) -> Row {
    let title = tr("Opening the keyring after a login")
    let toggle = Row.Control.toggle(isOn: keyring != .off) { [dialogs] isOn in
      let operation: Operation = isOn ? .enableKeyring(allowingUnencryptedDisk: false) : .disableKeyring
      dialogs.run(operation, heading: title, warning: KeyringState.risks.joined(separator: " "))
    }
    let needsAttention = keyring != .off && keyring != .ready
    return Row(
      title, [needsAttention ? keyring.summary : tr("Whorl keeps your password for this.")], controls: [toggle])
  }
}
