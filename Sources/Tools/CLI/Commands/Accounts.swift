import WhorlCSystem
import WhorlClient
import WhorlStateFiles
import WhorlSystem
import WhorlWire

extension Command {
  static var account: Command {
    let actions: [(name: String, operands: [String], summary: String, run: (Invocation) throws -> Void)] = [
      ("list", [], tr("what is stored under each name, and whether it is in use"), listAccounts),
      ("move", ["OLD", "NEW"], tr("hand what is stored under OLD to the account NEW, which may be OLD"), moveAccount),
      ("delete", ["NAME"], tr("delete the fingers, secrets and keys that are stored under NAME"), deleteAccount),
      ("set-aside", ["NAME"], tr("keep a deleted account's data from a new one; userdel runs this"), setAccountAside),
    ]
    return Command(
      name: "account", operands: "[list|move OLD NEW|delete NAME]",
      summary: tr("Look after the data of renamed and deleted accounts (root only)."),
      details: table(actions.map { (([$0.name] + $0.operands).joined(separator: " "), $0.summary) }),
      options: [.yes, .json], words: actions.map(\.name), operandLimit: 3
    ) { call in
      let action = try Invocation.choose(
        call.operands.first ?? "list", tr("action"), from: actions.map { ($0.name, $0) })
      guard call.operands.dropFirst().count == action.operands.count else {
        throw UsageError(tr("Usage: whorl %1", (["account", action.name] + action.operands).joined(separator: " ")))
      }
      try action.run(call)
    }
  }

  private static func listAccounts(_ call: Invocation) throws {
    let reports = try DaemonClient(as: Origin()).accounts()
    let json = reports.map {
      JSON.object([
        "name": .string($0.name), "uid": $0.uid.map { .number(Int($0)) } ?? .null, "state": .string("\($0.state)"),
        "fingers": .number($0.fingers), "secrets": .number($0.secrets), "keys": .number($0.keys),
      ])
    }
    var text = reports.isEmpty ? tr("Nothing is stored.") : table(reports.map { ($0.name.printable(), describe($0)) })
    if reports.contains(where: { $0.state != .inUse }) {
      text += "\n\n" + tr("To hand data over: whorl account move OLD NEW. To delete it: whorl account delete NAME.")
    }
    call.report(.object(["accounts": .array(json)]), text)
  }

  private static func describe(_ report: AccountReport) -> String {
    let state =
      switch report.state {
      case .inUse: tr("in use")
      case .noAccount: tr("not used: no account has this name")
      case .otherAccount: tr("not used: stored by an earlier account of this name")
      case .deleted: tr("not used: the account was deleted")
      case .unfinished: tr("not used: a move was interrupted, and can be run again")
      }
    let uid = report.uid.map { String($0) } ?? "?"
    return tr(
      "uid %1, fingers: %2, secrets: %3, keys: %4; %5", uid, String(report.fingers), String(report.secrets),
      String(report.keys), state)
  }

  private static func moveAccount(_ call: Invocation) throws {
    let old = call.operands[1]
    let new = call.operands[2]
    try DaemonClient(as: Origin()).run(Request(.moveAccount(from: old, to: new)))
    call.report(
      .object(["outcome": .string("success")]),
      tr(
        "What was stored for %1 now belongs to %2. Its secrets and keys open once with the password that %1 had.", old,
        new))
  }

  private static func deleteAccount(_ call: Invocation) throws {
    let name = call.operands[1]
    if let report = try DaemonClient(as: Origin()).accounts().first(where: { $0.name == name }) {
      printError(name.printable() + ": " + describe(report))
    }
    try call.confirm(tr("Secrets and keys cannot be made again. Delete all that is stored for %1?", name))
    if case .deleted(let problem?) = try DaemonClient(as: Origin()).run(Request(.deleteAccount(name))) {
      printError(problem.leftOnSensorMessage)
    }
    call.report(.object(["outcome": .string("success")]), tr("Deleted what was stored for %1.", name))
  }

  /// Renames the account's files directly, not through the daemon, since an account can be deleted while that is off.
  private static func setAccountAside(_ call: Invocation) throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    let name = try validUserName(call.operands[1])
    guard getpwnam(name) == nil else { throw Failure(tr("The account %1 still exists.", name)) }
    let asideName = try AccountFiles().setAside(name)
    let text = asideName.map {
      tr(
        "Whorl has kept the fingers and secrets of %1. To delete them, run: sudo whorl account delete %2", name,
        $0.shellWord)
    }
    call.report(.object(["setAsideAs": .optional(asideName)]), text ?? "")
  }
}
