import WhorlCSystem
import WhorlSystem
import WhorlWire

/// What `--json` prints.
enum JSON {
  case null
  case bool(Bool)
  case number(Int)
  case string(String)
  case array([JSON])
  case object(KeyValuePairs<String, JSON>)

  static func optional(_ text: String?) -> JSON { text.map(JSON.string) ?? .null }
  static func strings(_ texts: [String]) -> JSON { .array(texts.map(JSON.string)) }

  static func refusal(_ refusal: Refusal?) -> JSON {
    guard let refusal else { return .null }
    return .object([
      "outcome": .string(refusal.cause.outcome.map { "\($0)" } ?? "error"), "cause": .string("\(refusal.cause)"),
      "message": .string(refusal.message),
    ])
  }

  var text: String {
    switch self {
    case .null: "null"
    case .bool(let value): String(value)
    case .number(let value): String(value)
    case .string(let value): "\"" + value.unicodeScalars.map(Self.escaped).joined() + "\""
    case .array(let values): "[" + values.map(\.text).joined(separator: ", ") + "]"
    case .object(let pairs): "{" + pairs.map { JSON.string($0).text + ": " + $1.text }.joined(separator: ", ") + "}"
    }
  }

  /// Escapes one character for a JSON string. Characters that a terminal might act on are escaped too.
  private static func escaped(_ scalar: Unicode.Scalar) -> String {
    if scalar == "\"" || scalar == "\\" { return "\\" + String(scalar) }
    guard String(scalar).printable() != String(scalar) else { return String(scalar) }
    return "\\u" + [UInt8(truncatingIfNeeded: scalar.value >> 8), UInt8(truncatingIfNeeded: scalar.value)].hexadecimal
  }
}

/// Writes all of `bytes` to standard output, and leaves `bytes` empty.
func writeStandardOutput(_ bytes: SecretBytes) throws {
  do {
    while !bytes.isEmpty {
      bytes.discard(first: try Errno.check { bytes.withPointer { write(STDOUT_FILENO, $0, bytes.count) } })
    }
  } catch {
    throw Failure(writingOutput: error)
  }
}

extension Failure {
  init(writingOutput error: Errno) { self.init(tr("Standard output cannot be written: %1.", error.text)) }
}

/// Returns a line for each entry in `named`, and then "and N more" if `count`, the total, is greater.
func enumeration(of named: [VaultEntry], among count: Int) -> [String] {
  named.map(\.text) + (count > named.count ? [tr("and %1 more", String(count - named.count))] : [])
}

/// Formats rows as aligned columns if standard output is a terminal, and otherwise with tabs between the cells.
func columns(_ rows: [[String]]) -> String {
  guard isatty(STDOUT_FILENO) == 1 else { return rows.map { $0.joined(separator: "\t") }.joined(separator: "\n") }
  var widths: [Int: Int] = [:]
  for row in rows {
    for (column, cell) in row.dropLast().enumerated() {
      widths[column] = max(widths[column] ?? 0, terminalWidth(of: cell))
    }
  }
  let lines = rows.map { row in
    var line = ""
    for (column, cell) in row.dropLast().enumerated() {
      let padding = widths[column, default: 0] - terminalWidth(of: cell)
      line += cell + String(repeating: " ", count: padding + 2)
    }
    return line + (row.last ?? "")
  }
  return lines.joined(separator: "\n")
}

private func terminalWidth(of text: String) -> Int {
  text.unicodeScalars.reduce(0) { $0 + abs(Int(whorl_wcwidth($1.value))) }
}

enum Colour: Int {
  case red = 31
  case green, yellow

  static func isWanted(on descriptor: Int32) -> Bool {
    isatty(descriptor) == 1 && environmentValue("NO_COLOR") == nil && environmentValue("TERM") != "dumb"
  }

  func paint(_ text: String, on descriptor: Int32 = STDOUT_FILENO) -> String {
    Self.isWanted(on: descriptor) ? "\u{1B}[\(rawValue)m\(text)\u{1B}[0m" : text
  }
}

extension Refusal {
  /// The exit code for this refusal, as whorl(1) lists them.
  var exitCode: Int32 {
    switch cause.outcome {
    case nil, .success: cause == .notInteractive ? 12 : [.emptyReason, .invalidUserName].contains(cause) ? 2 : 1
    case .failed: 3
    case .lockout: 4
    case .notEnrolled: 5
    case .notAvailable: 6
    case .passcodeNotSet: 7
    case .userCancel: 8
    case .userFallback: 9
    case .systemCancel: 10
    case .appCancel: 11
    }
  }
}
