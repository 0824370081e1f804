import WhorlCSystem
import WhorlSettings
import WhorlSystem
import WhorlWire

/// Finds the reader that the user means.
struct ReaderPicker {
  private let readers: [ReaderReport]

  init(_ readers: [ReaderReport]) { self.readers = readers }

  /// Returns the reader to enrol on, asking the user if there are several. Nil leaves the choice to the daemon.
  func forEnrolment(_ call: Invocation) throws -> ReaderReport? {
    if let name = call.arguments["reader"] { return try reader(named: name) }
    let inReach = readers.filter { !$0.isUnderShutLid }
    guard inReach.count > 1, !inReach.contains(where: \.isPreferred), isatty(STDIN_FILENO) == 1,
      !call.arguments.has("json"), let terminal = Terminal()
    else { return nil }
    return try ask(among: inReach, on: terminal)
  }

  /// Finds a reader by any name that the setting `reader` accepts.
  func reader(named name: String) throws -> ReaderReport {
    guard !readers.isEmpty else { throw Refusal(.noReader) }
    let wanted = name.lowercased().words.joined(separator: " ")
    let byID = readers.filter { $0.id.lowercased() == wanted || $0.id.lowercased().hasPrefix(wanted + "/") }
    let matches = byID.isEmpty ? readers.filter { isReaderNamed(wanted, id: $0.id, name: $0.name) } : byID
    if matches.count == 1, !wanted.isEmpty { return matches[0] }
    let problem = matches.isEmpty ? tr("No reader is named “%1”.", name) : tr("“%1” does not name one reader.", name)
    throw UsageError(problem + " " + tr("Use one of: %1.", readers.map(\.id).joined(separator: ", ")))
  }

  private func ask(among choices: [ReaderReport], on terminal: Terminal) throws -> ReaderReport {
    for (index, reader) in choices.enumerated() {
      terminal.write("\(index + 1). \(reader.name.printable()) (\(reader.id.printable()))\n")
    }
    while true {
      let line = try readLine(tr("Which reader? [1]"), on: terminal, hidden: false)
      let answer = String(decoding: line, as: UTF8.self).trimmed
      if let number = answer.isEmpty ? 1 : Int(answer), (1...choices.count).contains(number) {
        return choices[number - 1]
      }
      terminal.write(tr("Type a number from 1 to %1.", String(choices.count)) + "\n")
    }
  }
}
