import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var status: Command {
    Command(
      name: "status", summary: tr("Show whether a finger would work now, and if not, why."), options: [.user, .json]
    ) { call in
      let daemon = try call.connect()
      let status = try daemon.status()
      let keyring = Result { () throws(Refusal) in try daemon.keyringState() }
      let vault = try? daemon.vaultReport()
      let json = JSON.object([
        "user": .string(status.user), "reader": .optional(status.reader),
        "fingers": .strings(status.fingers.map(\.name)),
        "missesLeft": .number(status.missesLeft), "available": .bool(status.biometrics == nil),
        "unavailable": .refusal(status.biometrics), "busProblem": .optional(status.busProblem),
        "vaultKey": .optional(vault?.keyKind), "vault": vault?.json ?? .null,
        "keyring": .optional((try? keyring.get()).map { "\($0)" }),
        "warnings": .strings(status.warnings),
      ])
      call.report(json, describe(status, vault: vault, keyring: keyring))
    }
  }

  private static func describe(_ status: Status, vault: VaultReport?, keyring: Result<KeyringState, Refusal>) -> String
  {
    var rows = [
      (tr("User"), status.user.printable()), (tr("Reader"), status.reader?.printable() ?? tr("none")),
      (tr("Fingers"), status.fingers.isEmpty ? tr("none") : status.fingers.map(\.name).joined(separator: ", ")),
      (tr("Misses left"), String(status.missesLeft)),
      (tr("Fingerprint"), status.biometrics.map { Colour.yellow.paint($0.message) } ?? Colour.green.paint(tr("ready"))),
    ]
    if status.biometrics?.cause.isLiftedByPassword == true {
      rows.append(("", tr("Type it at sudo, or run: whorl unlock")))
    }
    if status.biometrics?.cause == .settingNotUnderstood {
      rows.append(("", tr("Correct it, and then run: sudo systemctl reload whorld")))
    }
    rows.append((tr("fprintd's bus name"), status.busProblem.map { tr("not served: %1", $0) } ?? tr("served")))
    rows += vault?.rows ?? []
    switch keyring {
    case .success(let state): rows.append((tr("Keyring"), state.summary))
    case .failure(let refusal): rows.append((tr("Keyring"), refusal.message))
    }
    return table(rows + status.warnings.map { (tr("Warning"), $0.printable()) })
  }

  static var lock: Command {
    Command(name: "lock", summary: tr("Demand the password next time."), options: [.user, .json]) { call in
      try call.connect().run(Request(.lock))
      call.report(.object(["outcome": .string("success")]), Refusal(.lockedOnRequest).message)
    }
  }

  static var unlock: Command {
    Command(name: "unlock", summary: tr("Enter the password, so that fingers work again."), options: [.user, .json]) {
      call in
      let daemon = try call.connect()
      try daemon.run(Request(.unlock), ask: call.askingPassword(to: tr("unlock the fingerprint")))
      let remaining = (try? daemon.status())?.biometrics.flatMap { $0.outcome == .lockout ? $0 : nil }
      let text =
        remaining.map { tr("Done, but the finger stays off. %1", $0.message) } ?? tr("Done. Your fingers work again.")
      call.report(.object(["outcome": .string("success")]), text)
      if let vault = try? daemon.vaultReport(), vault.condition == .closed {
        printError(tr("Vault: %1", vault.summary))
      }
    }
  }
}
