import WhorlCSystem

/// Every message for people passes through here: it is translated, and `%1` to `%9` become the arguments, made
/// printable.
///
/// The message must be one plain string literal, or xgettext will not find it.
package func tr(_ message: String, _ arguments: String...) -> String {
  let template = message.withCString { Array(String(cString: whorl_gettext($0)).utf8) }
  var text: [UInt8] = []
  var rest = template[...]
  while let byte = rest.popFirst() {
    let index = Int(rest.first ?? 0) - Int(UInt8(ascii: "1"))
    if byte == UInt8(ascii: "%"), arguments.indices.contains(index) {
      text += arguments[index].printable().utf8
      rest = rest.dropFirst()
    } else {
      text.append(byte)
    }
  }
  return String(decoding: text, as: UTF8.self)
}

extension String {
  /// The text as one line that is safe to show in a terminal, a dialog or a log. Control codes and Unicode's changes of
  /// direction are replaced, and text beyond `limit` is cut off.
  package func printable(limit: Int = 500) -> String {
    if utf8.count <= limit, utf8.allSatisfy({ $0 >= 0x20 && $0 < 0x7F }) { return self }
    var text = ""
    for (count, scalar) in unicodeScalars.enumerated() {
      if count == limit { return text + "…" }
      switch scalar.value {
      case 0x09, 0x0A, 0x0D, 0x2028, 0x2029: text += " "
      case 0..<0x20, 0x7F...0x9F, 0x061C, 0x200E, 0x200F, 0x202A...0x202E, 0x2066...0x2069: text += "\u{FFFD}"
      default: text.unicodeScalars.append(scalar)
      }
    }
    return text
  }

  /// Quoted, if it has to be, so that a shell reads it as one word.
  package var shellWord: String {
    let plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.:/@".utf8
    if !utf8.isEmpty, utf8.allSatisfy(plain.contains) { return self }
    let escaped = utf8.flatMap { $0 == UInt8(ascii: "'") ? Array("'\\''".utf8) : [$0] }
    return "'" + String(decoding: escaped, as: UTF8.self) + "'"
  }

  /// Compares byte for byte, as the system compares names. Unlike `==`, this needs no Unicode tables, which keeps them
  /// out of the PAM module.
  package func hasSameBytes(as other: String) -> Bool { utf8.elementsEqual(other.utf8) }
}
