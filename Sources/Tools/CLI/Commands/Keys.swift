import Whorl
import WhorlCSystem
import WhorlClient
import WhorlCrypto
import WhorlSystem
import WhorlWire

extension Command {
  private static var keyRules: [(String, AccessRule)] { AccessRule.named.filter { $0.1 != .unrestricted } }

  static var key: Command {
    let actions: [(name: String, summary: String, run: (Invocation) throws -> Void)] = [
      ("create", tr("make the key NAME, in the TPM if there is one"), createKey),
      ("list", tr("list the keys"), listKeys),
      ("public", tr("print the public key of NAME, as a line for authorized_keys"), printPublicKey),
      ("delete", tr("delete NAME for good; it takes your password"), deleteKey),
    ]
    return Command(
      name: "key", operands: "create|public|delete NAME, list",
      summary: tr("Keep SSH and git keys that sign at a touch."),
      details: table(actions.map { ($0.name, $0.summary) }),
      options: [
        Option("access", tr("what a signature takes"), value: "RULE", choices: keyRules.map(\.0)),
        Option("reuse", tr("how long one touch serves, up to 10m"), value: "TIME"), .user, .yes, .json,
      ], words: actions.map(\.name), operandLimit: 2
    ) { call in
      let action = try Invocation.choose(
        call.operands.first ?? "list", tr("action"), from: actions.map { ($0.name, $0) })
      if action.name != "create", call.arguments.has("access") || call.arguments.has("reuse") {
        throw UsageError(tr("A key's rule and reuse time are set when it is made, and cannot be changed."))
      }
      try action.run(call)
    }
  }

  private static func keyName(in call: Invocation) throws -> String {
    guard let name = call.operands.dropFirst().first else { throw UsageError(tr("The key's name is needed.")) }
    do { try KeyInfo.check(name: name) } catch { throw UsageError(error.message) }
    return name
  }

  private static func createKey(_ call: Invocation) throws {
    if call.arguments["access"]?.lowercased() == "none" {
      throw UsageError(tr("A key must take a finger or the password, so its rule cannot be none."))
    }
    let rule = try call.arguments["access"].map { try Invocation.choose($0, tr("rule"), from: keyRules) }
    var wanted = KeyInfo(name: try keyName(in: call), rule: rule ?? .userPresence)
    wanted.reuseSeconds = try call.arguments["reuse"].map(reuseSeconds) ?? 0
    let key = try call.request { (request) throws(Refusal) in try request.createKey(wanted) }
    guard !call.arguments.has("json") else { return printOutput(try describe(key).text) }

    // Standard output gets the public key alone, so that it can go straight into a file.
    printError(
      key.place == .tpm
        ? tr("The key “%1” is in this computer's TPM, and cannot leave it.", key.name)
        : tr("The key “%1” is in your vault, since there is no TPM.", key.name))
    printOutput(try key.authorizedKeysLine())
    printError(tr("Next, add that line to ~/.ssh/authorized_keys on a server, or to your account at a git host."))
    let agent = environmentValue("SSH_AUTH_SOCK") ?? ""
    guard !agent.hasSuffix("/" + agentSocketName) else { return }
    printError(tr("To have ssh and git use it, run this, and add it to your shell's start-up file:"))
    printError("  export SSH_AUTH_SOCK=\"$XDG_RUNTIME_DIR/\(agentSocketName)\"")
  }

  /// Parses the value of --reuse. A number with no unit means seconds.
  private static func reuseSeconds(in text: String) throws -> Int {
    let span = text.trimmed.lowercased()
    guard let seconds = TimeSpan.seconds(in: span) ?? TimeSpan.seconds(in: span + "s") else {
      throw UsageError(tr("“%1” is not a length of time. Write it as 30s or 5m.", text))
    }
    guard seconds <= Double(Limits.keyReuseSeconds) else {
      throw UsageError(tr("A key's reuse time is ten minutes at most."))
    }
    return Int(seconds.rounded(.up))
  }

  private static func listKeys(_ call: Invocation) throws {
    if let extra = call.operands.dropFirst().first { throw UsageError(tr("Unexpected argument “%1”.", extra)) }
    let keys = try call.connect().keys(askingTPM: true)
    let rows = keys.map { key in
      let name = key.name.printable()
      let usability = Usability(key)
      guard usability != .damaged else { return [name, tr("damaged")] }
      let reuse = key.reuseSeconds > 0 ? tr("reuse %1s", String(key.reuseSeconds)) : nil
      let program = key.program.isEmpty ? nil : tr("only for %1", key.program)
      return [name, key.rule.name, key.place == .tpm ? "TPM" : tr("vault")]
        + [reuse, program, usability.note].compactMap { $0 }
    }
    call.report(.object(["keys": .array(try keys.map(describe))]), columns(rows))
    if keys.contains(where: \.isLost) { call.explainLosses() }
  }

  private static func printPublicKey(_ call: Invocation) throws {
    let name = try keyName(in: call)
    // git runs this for each signature, with no terminal, and should not wait for the TPM twice.
    let showsState = call.arguments.has("json") || isatty(STDERR_FILENO) == 1
    let key = try call.request { (request) throws(Refusal) in try request.key(named: name, askingTPM: showsState) }
    guard key.state != .damaged else { throw Refusal(.keyDamaged, name) }
    let line = try key.authorizedKeysLine()
    call.report(try describe(key), line)
    if key.isLost { call.explainLosses() }
  }

  private static func deleteKey(_ call: Invocation) throws {
    let name = try keyName(in: call)
    // The listing only adds a caution. It leaves out a running program's temporary key, which can be deleted too.
    let listed = try call.connect().keys(askingTPM: true).first { $0.name.hasSameBytes(as: name) }
    let warnings = [warning(beforeDeletingKey: name), listed.flatMap { Usability($0).caution }].compactMap { $0 }
    try call.connect().run(
      Request(.deleteKey(name)), ask: call.askingPassword(to: tr("delete “%1” for good", name), warning: warnings))
    call.report(.object(["outcome": .string("success")]), tr("Deleted the key “%1”.", name))
  }

  private static func describe(_ key: KeyInfo) throws -> JSON {
    // Of a damaged key, only the name is known.
    let readable = key.state == .damaged ? nil : key
    return .object([
      "name": .string(key.name), "access": .optional(readable?.rule.name), "reuseSeconds": .number(key.reuseSeconds),
      "place": .optional(readable.map { "\($0.place)" }), "program": .optional(key.program.isEmpty ? nil : key.program),
      "state": .string(Usability(key).rawValue), "publicKey": .optional(try readable?.authorizedKeysLine()),
    ])
  }
}

package func warning(beforeDeletingKey name: String) -> String {
  let isForGit = name == SSHKeyOffer.keyName && (try? GitInclude("git-signing.conf", in: Home()))?.isIncluded == true
  return tr("A key cannot be made again.")
    + (isForGit
      ? " " + tr("git signs with this one. To commit again afterwards, run whorl setup, or whorl setup --undo.") : "")
}
