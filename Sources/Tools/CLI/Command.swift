import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// One command of `whorl`. The help and the shells' completions are both made from these.
struct Command {
  let name: String
  var operands = ""
  let summary: String
  var details = ""
  var options: [Option] = []
  /// The possible values of the first operand, for the shells' completions.
  var words: [String] = []
  var operandLimit = 0
  let run: (Invocation) throws -> Void

  var allOptions: [Option] { options + [Option("help", tr("show this help"))] }

  var help: String {
    let rows = allOptions.map { ("--" + $0.name + ($0.value.map { " " + $0 } ?? ""), $0.summary) }
    let parts = [tr("Usage: whorl %1", (name + " " + operands).trimmed) + "\n" + summary, details, table(rows)]
    return parts.filter { !$0.isEmpty }.joined(separator: "\n\n")
  }
}

struct Option {
  let name: String
  let summary: String
  /// The placeholder for the option's value in the help, or nil if the option takes no value.
  let value: String?
  let choices: [String]

  init(_ name: String, _ summary: String, value: String? = nil, choices: [String] = []) {
    self.name = name
    self.value = value
    self.choices = choices
    self.summary = choices.isEmpty ? summary : summary + ": " + choices.joined(separator: ", ")
  }

  static var user: Option { Option("user", tr("act for this user (root only)"), value: "NAME") }
  static var json: Option { Option("json", tr("report as JSON")) }
  static var yes: Option { Option("yes", tr("do not ask for confirmation")) }
}

/// An error of the CLI's own, as opposed to a `Refusal` from the daemon. An empty message means that the user has been
/// shown the error already.
struct Failure: Error {
  let message: String
  init(_ message: String) { self.message = message }
}

/// A command with its arguments.
struct Invocation {
  let arguments: Arguments
  /// True for a command that runs as one step of another. Standard output is then left to that other command.
  var isStep = false

  var operands: [String] { arguments.operands }

  /// The user to act for: the value of --user, or else whoever ran sudo or doas. An empty name means the caller.
  var user: String {
    arguments["user"] ?? (getuid() == 0 ? environmentValue("SUDO_USER") ?? environmentValue("DOAS_USER") : nil) ?? ""
  }

  func connect() throws -> DaemonClient { try DaemonClient(as: Origin(user: user)) }

  /// Returns a handler that puts the password stack's questions to the user. Before the first one, it prints
  /// `warning` and says whose password is wanted, and what for. A request that is refused before any question prints
  /// none of that.
  func askingPassword(to purpose: String, warning: [String] = []) -> (Question) throws(Refusal) -> SecretBytes? {
    let name = user.isEmpty ? getpwuid(getuid()).map { String(cString: $0.pointee.pw_name) } ?? "" : user
    var unsaid = warning + [tr("To %1, type the login password of %2.", purpose, name)]
    return { question throws(Refusal) in
      // A question with a topic is the daemon's own and does not ask for the login password, so it gets
      // no introduction.
      if question.topic == nil { for line in exchange(&unsaid, with: []) { printError(line) } }
      return try converse(question)
    }
  }

  func finger(at index: Int = 0) throws -> Finger? {
    try operands.dropFirst(index).first.map { name in
      try Self.choose(name, tr("finger"), from: Finger.allCases.map { ($0.name, $0) })
    }
  }

  static func choose<Value>(_ word: String, _ kind: String, from table: [(String, Value)]) throws -> Value {
    if let match = table.first(where: { $0.0 == word.lowercased() }) { return match.1 }
    let names = table.map(\.0)
    let completions = names.filter { !word.isEmpty && $0.hasPrefix(word.lowercased()) }
    guard let guess = completions.count == 1 ? completions.first : word.likelyMeaning(among: names) else {
      throw UsageError(tr("Unknown %1 “%2”.", kind, word) + " " + tr("Use one of: %1.", names.joined(separator: ", ")))
    }
    throw UsageError(tr("Unknown %1 “%2”. Did you mean %3?", kind, word, guess))
  }

  /// Prints a command's result: `json` with --json, and otherwise `text`.
  func report(_ json: JSON, _ text: @autoclosure () -> String) {
    let line = arguments.has("json") ? json.text : text()
    guard !line.isEmpty else { return }
    if isStep { printError(line) } else { printOutput(line) }
  }

  func confirm(_ question: String) throws {
    guard try arguments.has("yes") || ask(question, byDefault: false) else { throw Refusal(.userCancel) }
  }

  /// Asks a question that takes yes or no. Enter alone, and --yes, give the default.
  func ask(_ question: String, byDefault isDefault: Bool) throws -> Bool {
    guard !arguments.has("yes") else { return isDefault }
    guard let terminal = Terminal() else {
      throw UsageError(tr("There is no terminal to confirm on. Add --yes to go ahead."))
    }
    let line = try readLine(question + " " + (isDefault ? tr("[Y/n]") : tr("[y/N]")), on: terminal, hidden: false)
    let answer = String(decoding: line, as: UTF8.self).trimmed.lowercased()
    return answer.isEmpty ? isDefault : ["y", "yes", tr("y")].contains(answer)
  }
}

/// What to tell the user of an error.
func message(for error: any Error) -> String {
  switch error {
  case let refusal as Refusal: refusal.message
  case let error as UsageError: error.message
  case let error as FileError: error.text.printable()
  case let failure as Failure: failure.message
  default: "\(error)"
  }
}
