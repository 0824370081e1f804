import Whorl
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var secret: Command {
    let actions: [(name: String, summary: String, run: (Invocation) throws -> Void)] = [
      ("set", tr("store NAME, from standard input or a hidden prompt"), setSecret),
      ("get", tr("write the exact bytes of NAME to standard output"), getSecret),
      ("list", tr("list the secrets, without their values"), listSecrets),
      ("delete", tr("delete NAME; it can be restored for 30 days"), deleteSecret),
      ("restore", tr("bring back NAME as it was before it was deleted or replaced"), restoreSecret),
      ("purge", tr("erase what restore could bring back; it takes your password"), purgeSecrets),
      ("export", tr("write the secrets to FILE, under a passphrase"), { try SecretExport($0).run() }),
      ("import", tr("add the secrets in FILE"), { try SecretImport($0).run() }),
    ]
    return Command(
      name: "secret", operands: "set|get|delete|restore|purge NAME, list, export|import FILE",
      summary: tr("Keep secrets that a touch or your password releases."),
      details: table(actions.map { ($0.name, $0.summary) }),
      options: [
        Option("access", tr("what releases it"), value: "RULE", choices: AccessRule.named.map(\.0)),
        Option("service", tr("another program's items (whorl)"), value: "NAME"),
        Option("reason", tr("why, in words for the user"), value: "TEXT"),
        Option("allow-empty", tr("let set store an empty value")),
        Option("deleted", tr("have list show what can be restored")),
        Option("version", tr("the one to restore, from list --deleted (the newest)"), value: "N"),
        Option("all", tr("have purge erase every deleted secret")),
        Option("replace", tr("let import replace the secrets that exist")), .user, .yes, .json,
      ], words: actions.map(\.name), operandLimit: 2
    ) { call in
      try Invocation.choose(call.operands.first ?? "list", tr("action"), from: actions.map { ($0.name, $0.run) })(call)
    }
  }

  static func secretName(in call: Invocation) throws -> ItemName {
    guard let account = call.operands.dropFirst().first, !account.isEmpty || call.arguments.has("service") else {
      throw UsageError(tr("The secret's name is needed."))
    }
    return ItemName(service: call.arguments["service"] ?? "whorl", account: account)
  }

  private static func setSecret(_ call: Invocation) throws {
    let name = try secretName(in: call)
    let rule = try call.arguments["access"].map { try Invocation.choose($0, tr("rule"), from: AccessRule.named) }
    let value =
      isatty(STDIN_FILENO) == 1 ? try askForValue(of: name, in: call) : try readStandardInput(limit: Limits.itemBytes)
    // Refuse a value that is empty or only line breaks: that is what a failed command or an unset variable pipes in.
    guard call.arguments.has("allow-empty") || value.contains(where: { $0 != 0x0A && $0 != 0x0D }) else {
      throw UsageError(tr("The value is empty, so nothing was changed. To store it anyway, add --allow-empty."))
    }
    try call.request { request throws(Refusal) in
      // A new value keeps the item's rule, unless another is named.
      var info =
        try request.storedSecret(named: name, allowingDamage: rule != nil) ?? ItemInfo(name: name, rule: .userPresence)
      info.rule = rule ?? info.rule
      try request.add(info, value, replacing: true)
    }
    call.report(.object(["outcome": .string("success")]), "")
  }

  private static func askForValue(of name: ItemName, in call: Invocation) throws -> SecretBytes {
    guard let terminal = Terminal() else { throw Refusal(.notInteractive) }
    if try call.request({ request throws(Refusal) in try request.storedSecret(named: name, allowingDamage: true) })
      != nil
    {
      terminal.write(tr("This will replace the value that %1 has now. Ctrl-C keeps it.", name.account) + "\n")
    }
    return try readPastedText(tr("Value of %1:", name.account), on: terminal, limit: Limits.itemBytes)
  }

  private static func getSecret(_ call: Invocation) throws {
    let name = try secretName(in: call)
    let value = try call.request { (request) throws(Refusal) in
      try request.read(name, reason: call.arguments["reason"]).value
    }
    try writeStandardOutput(value)
  }

  private static func deleteSecret(_ call: Invocation) throws {
    let name = try secretName(in: call)
    try call.request { (request) throws(Refusal) in try request.remove(name) }
    call.report(.object(["outcome": .string("success")]), "")
  }

  private static func listSecrets(_ call: Invocation) throws {
    if call.arguments.has("deleted") { return try listDeletedSecrets(call) }
    let items = try call.request { request throws(Refusal) in try request.items(askingTPM: true) }.filter(
      call.asksForService)
    let json = items.map {
      JSON.object([
        "service": .string($0.name.service), "name": .string($0.name.account), "access": .string($0.rule.name),
        "state": .string(Usability($0).rawValue), "variant": .string($0.name.variant ?? ""),
      ])
    }
    call.report(.object(["secrets": .array(json)]), columns(items.map { $0.row() }))
    if items.contains(where: \.isLost) { call.explainLosses() }
  }
}

extension Invocation {
  /// True if a listing should show `item`: it belongs to the service that --service names, or there is no --service.
  func asksForService(of item: ItemInfo) -> Bool { arguments["service"] ?? item.name.service == item.name.service }
}

extension ItemInfo {
  /// Returns the item's row in a listing. `details` are extra columns, which go after the access rule.
  func row(with details: [String] = []) -> [String] {
    let service = name.service == "whorl" ? nil : "--service " + name.service.printable()
    let variant = name.variant.flatMap { $0.isEmpty ? nil : $0.printable() }
    return [name.account.printable(), rule.name] + details + [service, Usability(self).note, variant].compactMap { $0 }
  }
}

extension PendingRequest {
  func storedSecret(named name: ItemName, allowingDamage: Bool) throws(Refusal) -> ItemInfo? {
    do { return try describe(name) } catch {
      if error.cause == .itemDamaged, allowingDamage { return ItemInfo(name: name, rule: .userPresence) }
      guard error.cause == .itemNotFound else { throw error }
      return nil
    }
  }
}
