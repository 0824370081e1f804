import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var passkey: Command {
    let actions: [(name: String, summary: String, run: (Invocation) throws -> Void)] = [
      ("enable", tr("let browsers see this computer as a security key (root only)"), enablePasskeys),
      ("disable", tr("take the security key away, and keep the passkeys (root only)"), disablePasskeys),
      ("list", tr("list your passkeys"), listPasskeys),
      ("delete", tr("delete the passkey that has this id or site; it takes your password"), deletePasskey),
    ]
    return Command(
      name: "passkey", operands: "enable|disable|list, delete ID|SITE|--all",
      summary: tr("Sign in to websites with a touch."),
      details: table(actions.map { ($0.name, $0.summary) }),
      options: [Option("all", tr("delete every passkey of yours")), .user, .yes, .json], words: actions.map(\.name),
      operandLimit: 2
    ) { call in
      let action = try Invocation.choose(
        call.operands.first ?? "list", tr("action"), from: actions.map { ($0.name, $0) })
      if action.name != "delete", let extra = call.operands.dropFirst().first {
        throw UsageError(tr("Unexpected argument “%1”.", extra))
      }
      try action.run(call)
    }
  }

  private static func enablePasskeys(_ call: Invocation) throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    guard Changes.load() != nil else { throw Failure(tr("Whorl is off. First run: sudo whorl enable")) }
    let system = Switch(call: call)
    if !system.now.isEmpty {
      _ = Subprocess.run(["systemctl", "start", "modprobe@uhid.service"])
      guard Files.exists("/dev/uhid") else {
        throw Failure(tr("Passkeys need /dev/uhid, which this kernel does not offer."))
      }
    }
    try Switch.run(["systemctl", "enable"] + system.now + ["whorl-relay.socket"])
    let lines = [
      tr("Passkeys are on. When a site asks for a security key, touch the reader."),
      tr("They cannot leave this computer or be backed up, so give each site a second way in."),
    ]
    call.report(.object(["enabled": .bool(true)]), lines.joined(separator: "\n"))
  }

  private static func disablePasskeys(_ call: Invocation) throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    let system = Switch(call: call)
    try Switch.run(["systemctl", "disable"] + system.now + Switch.relayUnits)
    call.report(.object(["enabled": .bool(false)]), tr("Passkeys are off. Those that exist have been kept."))
  }

  private static func listPasskeys(_ call: Invocation) throws {
    let passkeys = try call.connect().passkeys().sorted {
      ($0.site, $0.account, $0.id) < ($1.site, $1.account, $1.id)
    }
    let isOn = Files.exists(DaemonClient.passkeyRelayPath)
    let json = passkeys.map {
      JSON.object([
        "id": .string($0.id), "site": .string($0.site), "account": .string($0.account),
        "discoverable": .bool($0.isDiscoverable),
        "place": .string("\($0.place)"), "created": .number(Int($0.created)),
        "state": .string(Usability($0).rawValue),
      ])
    }
    call.report(.object(["enabled": .bool(isOn), "passkeys": .array(json)]), columns(passkeys.map(\.row)))
    if passkeys.contains(where: \.isLost) { call.explainLosses() }
    if !isOn, !call.arguments.has("json") { printError(Refusal(.passkeysOff).message) }
  }

  private static func deletePasskey(_ call: Invocation) throws {
    let wanted = call.operands.dropFirst().first
    guard (wanted == nil) == call.arguments.has("all") else {
      throw UsageError(tr("Give a passkey's id or site, or --all. See: whorl passkey list"))
    }
    let daemon = try call.connect()
    let found = try daemon.passkeys().filter {
      wanted == nil || [$0.id, $0.site.lowercased()].contains(wanted?.lowercased())
    }
    let rows = found.map { "  " + $0.row.joined(separator: "  ") }
    if let wanted {
      guard !found.isEmpty else { throw Refusal(.passkeyNotFound, wanted) }
      guard found.count == 1 else {
        throw Failure(([tr("%1 has several passkeys. Name one by its id:", wanted)] + rows).joined(separator: "\n"))
      }
    }
    let warning = tr(
      "A site may become unreachable if you have no other way in.")
    let caution = found.compactMap { Usability($0).caution }.prefix(1)
    try daemon.run(
      Request(.deletePasskey(wanted == nil ? nil : found.first?.name)),
      ask: call.askingPassword(to: tr("delete this for good"), warning: rows + [warning] + caution))
    call.report(
      .object(["outcome": .string("success"), "deleted": .number(found.count)]),
      tr("Passkeys deleted: %1.", String(found.count)))
  }
}

extension PasskeyInfo {
  /// The short id by which the user names a passkey: the last 8 characters of its name, which are random.
  fileprivate var id: String { String(name.suffix(8)).printable() }

  fileprivate var row: [String] {
    guard !isDamaged else { return [id, tr("damaged")] }
    return [id, site.printable(), account.printable(), localTime(created, format: "%F"), Usability(self).note]
      .compactMap { $0 }
  }
}
