import WhorlSystem
import WhorlWire

/// One PAM file, read as libpam reads it. It keeps the bytes, so an edit changes only the words that it names.
package struct PAMFile: Sendable {
  /// The longest rule or comment, in bytes, that every libpam reads whole. libpam before 1.6 reads a longer one as two.
  private static let longestLine = 1020

  package let path: String
  package let bytes: [UInt8]
  package private(set) var rules: [PAMRule] = []
  /// Set if it is not certain what libpam makes of the file. The rules are then only a likely reading.
  package private(set) var problem: PAMProblem?

  /// The bytes of a rule that have been read so far.
  private struct Draft {
    let line: Int
    let start: Int
    var positions: [Int] = []
    var continuations: [Int] = []
  }

  package init(_ bytes: [UInt8], at path: String) {
    self.bytes = bytes
    self.path = path
    var draft: Draft?
    var lineNumber = 0
    for line in bytes.split(separator: 0x0A, omittingEmptySubsequences: false) {
      lineNumber += 1
      if line.contains(0) { note(tr("it holds a zero byte"), at: lineNumber) }
      if line.count + (draft?.positions.count ?? 0) > Self.longestLine {
        note(tr("it is longer than %1 bytes", String(Self.longestLine)), at: draft?.line ?? lineNumber)
        draft = nil
        continue
      }
      let content = line.prefix { $0 != UInt8(ascii: "#") }
      guard let last = content.lastIndex(where: { !Word.isBlank($0) }) else {
        // An empty line or a comment after a backslash is ambiguous, so report it: libpam 1.5 continues the rule past
        // it, and 1.6 ends the rule there.
        if let draft { note(tr("no words follow its backslash"), at: draft.line) }
        continue
      }

      var rule = draft.take() ?? Draft(line: lineNumber, start: line.startIndex)
      let hasComment = content.count < line.count
      if bytes[last] == UInt8(ascii: "\\"), !hasComment {
        rule.positions += content.startIndex...last
        rule.continuations.append(last)
        draft = rule
      } else {
        rule.positions += content.indices
        add(rule, endingAt: min(line.endIndex + 1, bytes.count))
      }
    }
    if let draft { note(tr("no words follow its backslash"), at: draft.line) }
  }

  private mutating func add(_ draft: Draft, endingAt end: Int) {
    let words = Word.split(bytes, at: draft.positions, continuations: draft.continuations)
    guard let rule = PAMRule(words: words, range: draft.start..<end, line: draft.line, path: path) else {
      return note(tr("it lacks a usable name or jump"), at: draft.line)
    }
    rules.append(rule)
  }

  private mutating func note(_ reason: String, at line: Int) {
    problem = problem ?? PAMProblem(path: path, line: line, reason: reason)
  }

  /// True if `text` is anywhere in the file, even in a comment.
  package func mentions(_ text: String) -> Bool {
    bytes.indices.contains { bytes[$0...].starts(with: text.utf8) }
  }

  /// A rule of this file on one line, as it is spelt there.
  package func text(of rule: PAMRule) -> String {
    rule.words.map { String(decoding: bytes[$0.range], as: UTF8.self) }.joined(separator: " ").printable()
  }
}

/// Why Whorl cannot tell what libpam would do.
package struct PAMProblem: Equatable, Sendable {
  package let path: String
  let line: Int?
  let reason: String

  package var text: String {
    line.map { tr("%1, line %2: %3", path, String($0), reason) } ?? tr("%1: %2", path, reason)
  }
}
