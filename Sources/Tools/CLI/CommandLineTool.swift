import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The `whorl` program: parses the command line, runs the command, and turns errors into exit codes.
package enum CommandLineTool {
  static var commands: [Command] {
    [
      .setup, .enroll, .list, .delete, .verify, .status, .lock, .unlock, .lockScreen, .keyring, .auth, .secret, .key,
      .passkey,
      .vault, .use, .history, .watch, .otp, .reader, .account, .sim, .simulate, .enable, .disable, .doctor, .report,
    ]
  }

  static var help: String {
    tr("Usage: whorl COMMAND [OPTION]…") + "\n" + tr("Unlock with a finger or your password.") + "\n\n"
      + table(commands.map { ($0.name, $0.summary) }) + "\n\n"
      + tr("whorl COMMAND --help says more; whorl --version says which this is.")
  }

  package static func main() -> Never {
    useLocale()
    let words = Array(CommandLine.arguments.dropFirst())
    // Running a locker forks, so it has to come before the first thread is started.
    Command.runLockerIfNamed(in: words)
    whorl_forbid_dumps()
    if words.first == "simulate" { Command.blockEndingSignals() } else { restoreTerminalOnSignals() }
    do {
      try requireArgumentsInUTF8()
      switch CommandLine.arguments.first?.lastPathComponent {
      case GitHelper.programName: try GitHelper().run(words)
      case PinentrySession.programName: try PinentrySession(arguments: words).run()
      default: try run(words)
      }
      if let error = outputError.withLock({ $0 }) { throw Failure(writingOutput: error) }
      exit(0)
    } catch let refusal as Refusal {
      if words.prefix(while: { $0 != "--" }).contains("--json") { printOutput(JSON.refusal(refusal).text) }
      fail(refusal.message, code: refusal.exitCode)
    } catch {
      fail(message(for: error), code: error is UsageError ? 2 : 1)
    }
  }

  /// Rejects arguments that are not UTF-8. Swift would replace every invalid byte with the same character, so two
  /// different names could become one.
  private static func requireArgumentsInUTF8() throws {
    for index in 1..<max(Int(CommandLine.argc), 1) {
      guard let word = CommandLine.unsafeArgv[index], String(validatingCString: word) == nil else { continue }
      throw UsageError(tr("“%1” is not UTF-8.", String(cString: word)))
    }
  }

  /// Options may come before the command, so its name is the first word that is neither an option nor --user's value.
  static func positionOfCommand(in words: [String]) -> Int? {
    words.indices.first { !words[$0].hasPrefix("-") && ($0 == 0 || words[$0 - 1] != "--user") }
  }

  private static func run(_ words: [String]) throws {
    guard let position = positionOfCommand(in: words), words[position] != "help" || position + 1 < words.count else {
      let arguments = try Arguments(words, known: ["help", "version", "completions="])
      if arguments.has("version") { return printOutput("whorl \(version)") }
      if let shell = arguments["completions"] {
        return printOutput(try Completions.script(for: shell, commands: commands))
      }
      guard !words.isEmpty else { throw UsageError(tr("A command is needed.") + "\n" + help) }
      return printOutput(help)
    }
    if words[position] == "help" { return try run([words[position + 1], "--help"]) }

    let name = words[position] == "enrol" ? "enroll" : words[position]
    let command = try Invocation.choose(name, tr("command"), from: commands.map { ($0.name, $0) })
    let known = command.allOptions.map { $0.name + ($0.value == nil ? "" : "=") }
    let arguments = try Arguments(Array(words[..<position] + words[(position + 1)...]), known: known)
    if arguments.has("help") { return printOutput(command.help) }
    if arguments["user"] == "" { throw UsageError(tr("%1 needs a value.", "--user")) }
    if let extra = arguments.operands.dropFirst(command.operandLimit).first {
      throw UsageError(tr("Unexpected argument “%1”.", extra))
    }
    try command.run(Invocation(arguments: arguments))
  }

  private static func fail(_ message: String, code: Int32) -> Never {
    if !message.isEmpty { printError(Colour.red.paint("whorl:", on: STDERR_FILENO) + " " + message) }
    exit(code)
  }
}
