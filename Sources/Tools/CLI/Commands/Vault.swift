import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var vault: Command {
    let actions: [(name: String, summary: String, run: (Invocation, DaemonClient) throws -> Void)] = [
      ("status", tr("whether it is open, and what the TPM has lost"), reportVault),
      ("open", tr("open it after a restart, or have it follow a change of password"), openVault),
      ("passphrase", tr("have a passphrase open it, in place of the login password"), setPassphrase),
      ("reset", tr("start a new one if you cannot open it; the old one is set aside"), resetVault),
      ("recover", tr("bring back what is in one that was set aside"), recoverVault),
    ]
    return Command(
      name: "vault", operands: "[status|open|passphrase|reset|recover]",
      summary: tr("Look after the vault that holds your secrets, keys and passkeys."),
      details: table(actions.map { ($0.name, $0.summary) }), options: [.user, .yes, .json], words: actions.map(\.name),
      operandLimit: 1
    ) { call in
      let run = try Invocation.choose(
        call.operands.first ?? "status", tr("action"), from: actions.map { ($0.name, $0.run) })
      try run(call, try call.connect())
    }
  }

  private static func reportVault(_ call: Invocation, _ daemon: DaemonClient) throws {
    let report = try daemon.vaultReport()
    call.report(report.json, table(report.rows))
  }

  private static func openVault(_ call: Invocation, _ daemon: DaemonClient) throws {
    try daemon.run(Request(.openVault), ask: call.askingPassword(to: tr("open the vault")))
    call.report(.object(["outcome": .string("success")]), tr("The vault is open."))
  }

  private static func setPassphrase(_ call: Invocation, _ daemon: DaemonClient) throws {
    let advice = tr("To go back to the login password, give that as the passphrase.")
    try daemon.run(
      Request(.setVaultPassphrase), ask: call.askingPassword(to: tr("set the vault's passphrase"), warning: [advice]))
    try reportVault(call, daemon)
  }

  private static func resetVault(_ call: Invocation, _ daemon: DaemonClient) throws {
    let warning = [
      tr("Your secrets, keys and passkeys will be set aside, and you will start with none. Nothing is deleted."),
      tr("If you remember what opens them, run: whorl vault recover"),
    ]
    for line in warning { printError(line) }
    try call.confirm(tr("Start a new vault?"))
    try daemon.run(Request(.resetVault), ask: call.askingPassword(to: tr("start a new vault")))
    call.report(.object(["outcome": .string("success")]), tr("You have a new, empty vault."))
  }

  private static func recoverVault(_ call: Invocation, _ daemon: DaemonClient) throws {
    let reply = try daemon.run(Request(.recoverVault), ask: call.askingPassword(to: tr("open the present vault")))
    guard case .count(let count) = reply else { throw DaemonClient.unexpected }
    call.report(
      .object(["outcome": .string("success"), "recovered": .number(count)]),
      tr("Secrets and keys recovered: %1. If a name was in use, “(recovered)” has been added to it.", String(count)))
  }
}

extension Invocation {
  /// Follows a listing that marks something as lost, so that nobody deletes what a firmware setting would bring back.
  func explainLosses() {
    guard !arguments.has("json") else { return }
    printError(VaultReport.lossMessage)
    printError(VaultReport.lossAdvice)
  }
}

extension VaultReport {
  var summary: String {
    switch (condition, credential) {
    case (.notCreated, _): tr("nothing stored yet")
    case (.open, .password) where needsPreviousPassword:
      tr("open, but after a restart it would need your previous password. Run: whorl vault open")
    case (.open, .password): tr("open; after a restart your password opens it")
    case (.open, .passphrase): tr("open; after a restart its passphrase opens it")
    case (.closed, .password) where needsPreviousPassword:
      tr("closed until you type your previous password. Run: whorl vault open")
    case (.closed, .password): tr("closed until you type your password. Run: whorl vault open")
    case (.closed, .passphrase): tr("closed until you type its passphrase. Run: whorl vault open")
    case (.damaged, _): tr("its key is missing or damaged. Restore /var/lib/whorl, or run: whorl vault reset")
    }
  }

  var lostNames: [String] { enumeration(of: lost, among: lostCount) }

  static var lossMessage: String {
    tr("The TPM has been cleared, switched off or replaced. What was bound to it cannot be used.")
  }

  static var lossAdvice: String {
    tr(
      "If the firmware has only switched the TPM off, switch it on again. Otherwise delete what is lost, and make it anew."
    )
  }

  /// Why a part of the vault cannot be used, as a sentence.
  var problemMessage: String? {
    guard problem?.cause == .tpmCleared else { return problem?.message }
    return tr("What an earlier Whorl stored is sealed to a TPM that has been cleared, switched off or replaced.")
  }

  var rows: [(String, String)] {
    var rows = [(tr("Vault"), summary)]
    if setAside > 0 {
      rows.append(("", tr("Vaults set aside: %1. To bring one back, run: whorl vault recover", String(setAside))))
    }
    if let problemMessage { rows.append((tr("Warning"), Colour.yellow.paint(problemMessage))) }
    guard lostCount > 0 else { return rows }
    rows.append((tr("Lost"), Colour.yellow.paint(Self.lossMessage)))
    rows.append(("", Self.lossAdvice))
    return rows + lostNames.map { ("", "  " + $0) }
  }

  var json: JSON {
    .object([
      "state": .string("\(condition)"), "opensWith": .string("\(credential)"),
      "needsPreviousPassword": .bool(needsPreviousPassword), "setAside": .number(setAside),
      "lost": .array(lost.map { .object(["kind": .string("\($0.kind)"), "name": .string($0.name)]) }),
      "lostCount": .number(lostCount), "problem": .optional(problemMessage),
    ])
  }

  /// What protects the vault's key, in one word, or the vault's condition if it is not created or is damaged.
  var keyKind: String { condition == .notCreated || condition == .damaged ? "\(condition)" : "\(credential)" }
}
