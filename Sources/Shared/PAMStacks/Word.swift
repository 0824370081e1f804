/// One word of a rule, and where it stands in its file.
package struct Word: Sendable {
  /// The word's bytes, without its brackets if it has any.
  let bytes: [UInt8]
  /// The word's place in its file, including any brackets.
  package let range: Range<Int>

  var text: String { String(decoding: bytes, as: UTF8.self) }

  /// The word in lower case. Only ASCII letters change, as for C's `strcasecmp`.
  var lowercased: String {
    String(decoding: bytes.map { (0x41...0x5A).contains($0) ? $0 + 0x20 : $0 }, as: UTF8.self)
  }

  /// Splits a rule at blanks. `[...]` makes one word, in which `\]` stands for `]`.
  ///
  /// `positions` are the indices of the rule's bytes in `file`. They leave out comments and the line breaks of a
  /// continued rule, and `continuations` are the backslashes among them, which count as spaces.
  static func split(_ file: [UInt8], at positions: [Int], continuations: [Int]) -> [Word] {
    let text = positions.map { continuations.contains($0) ? UInt8(ascii: " ") : file[$0] }
    var words: [Word] = []
    var rest = text[...].drop(while: isBlank)
    while !rest.isEmpty {
      let start = rest.startIndex
      let bytes = rest.first == UInt8(ascii: "[") ? takeBracketed(from: &rest) : takePlain(from: &rest)
      words.append(Word(bytes: bytes, range: positions[start]..<positions[rest.startIndex - 1] + 1))
      rest = rest.drop(while: isBlank)
    }
    return words
  }

  /// True for a space or a tab. libpam does not treat a carriage return as a blank.
  static func isBlank(_ byte: UInt8) -> Bool { byte == UInt8(ascii: " ") || byte == UInt8(ascii: "\t") }

  private static func takePlain(from rest: inout ArraySlice<UInt8>) -> [UInt8] {
    let bytes = rest.prefix { !isBlank($0) }
    rest = rest.dropFirst(bytes.count)
    return Array(bytes)
  }

  /// Reads a word in brackets. With no closing bracket, the word runs to the end of the rule.
  private static func takeBracketed(from rest: inout ArraySlice<UInt8>) -> [UInt8] {
    var bytes: [UInt8] = []
    rest = rest.dropFirst()
    while let byte = rest.popFirst(), byte != UInt8(ascii: "]") {
      let isEscape = byte == UInt8(ascii: "\\") && rest.first == UInt8(ascii: "]")
      bytes.append(isEscape ? rest.removeFirst() : byte)
    }
    return bytes
  }
}
