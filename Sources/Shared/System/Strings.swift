extension StringProtocol {
  package var trimmed: String {
    String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
  }

  package var words: [String] { String(self).split(whereSeparator: \.isWhitespace).map { String($0) } }

  package var lines: [String] {
    String(self).split(omittingEmptySubsequences: false, whereSeparator: \.isNewline).map { String($0) }
  }

  /// For "did you mean": the one candidate of which this text is probably a mistyping. Nil if no candidate is close, or
  /// if several are equally close.
  package func likelyMeaning(among candidates: [String]) -> String? {
    let typed = Array(lowercased().utf8.prefix(64))
    let distances = candidates.map { (text: $0, edits: editDistance(typed, Array($0.utf8))) }
    guard let fewest = distances.map(\.edits).min(), fewest <= (typed.count > 7 ? 2 : 1), typed.count > 1 else {
      return nil
    }
    let nearest = distances.filter { $0.edits == fewest }
    return nearest.count == 1 ? nearest.first?.text : nil
  }
}

/// The number of edits between two texts. An edit adds, drops or changes a byte, or swaps two neighbours.
private func editDistance(_ typed: [UInt8], _ wanted: [UInt8]) -> Int {
  var rows = [Array(0...typed.count)]
  for (row, wantedByte) in wanted.enumerated() {
    var next = [row + 1]
    for (column, byte) in typed.enumerated() {
      var edits = min(rows[row][column] + (byte == wantedByte ? 0 : 1), rows[row][column + 1] + 1, next[column] + 1)
      if row > 0, column > 0, byte == wanted[row - 1], typed[column - 1] == wantedByte {
        edits = min(edits, rows[row - 1][column - 1] + 1)
      }
      next.append(edits)
    }
    rows.append(next)
  }
  return rows[wanted.count][typed.count]
}

extension Sequence<UInt8> {
  package var hexadecimal: String { map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined() }

  /// Every byte as `%xx`, except ASCII letters, digits, and the characters in `plain`.
  package func percentEncoded(keeping plain: String) -> String {
    map { byte in
      let character = Character(Unicode.Scalar(byte))
      let isPlain = character.isASCII && (character.isLetter || character.isNumber || plain.contains(character))
      return isPlain ? String(character) : "%" + [byte].hexadecimal
    }.joined()
  }
}

extension [UInt8] {
  package init?(hexadecimal text: String) {
    let digits = Array(text.utf8)
    guard digits.count.isMultiple(of: 2) else { return nil }
    self = stride(from: 0, to: digits.count, by: 2).compactMap {
      UInt8(String(decoding: digits[$0...$0 + 1], as: UTF8.self), radix: 16)
    }
    guard count * 2 == digits.count else { return nil }
  }
}

/// Bytes from the system's generator, which Swift seeds from getrandom(2).
package func randomBytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in .random(in: 0...255) } }
