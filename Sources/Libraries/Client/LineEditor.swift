import WhorlWire

/// Builds a line from single keys, as a terminal does in its usual mode, but in memory that is wiped.
package struct LineEditor {
  package enum Effect {
    case none, cancelled
    case entered(SecretBytes)
  }

  private var line = SecretBytes()
  private let limit: Int
  /// How far into an escape sequence the input is, or zero outside one. Arrow and function keys arrive as such
  /// sequences, which are dropped because they are no part of a password.
  private var escapeLength = 0

  /// One byte past `limit` is kept, so that whoever gets the line can tell that it is too long.
  package init(limit: Int = Limits.passwordBytes) { self.limit = limit }

  package var isEmpty: Bool { line.isEmpty }

  /// Handles one key. A nil `key`, from a terminal that has hung up, cancels. If `echo` is set, what is typed is shown
  /// on that terminal.
  package mutating func take(_ key: UInt8?, echo: Terminal? = nil) -> Effect {
    guard let key else { return .cancelled }
    if escapeLength > 0, key >= 0x20 {
      let continues = escapeLength == 1 ? key == UInt8(ascii: "[") || key == UInt8(ascii: "O") : key < 0x40
      escapeLength = continues ? 2 : 0
      return .none
    }
    escapeLength = key == 0x1B ? 1 : 0
    switch key {
    case 0x03, 0x04: return .cancelled
    case 0x0A, 0x0D:
      let entered = line
      line = SecretBytes()
      return .entered(entered)
    case 0x08, 0x7F: eraseCharacter(echo)
    case 0x15: while !line.isEmpty { eraseCharacter(echo) }
    case 0x09, 0x20...:
      guard line.count <= limit else { break }
      line.append(key)
      if let echo { try? Descriptor.write([key], to: echo.descriptor.number) }
    default: break
    }
    return .none
  }

  private func eraseCharacter(_ echo: Terminal?) {
    guard !line.isEmpty else { return }
    line.truncate(to: line.lastIndex { $0 & 0xC0 != 0x80 } ?? 0)
    echo?.write("\u{8} \u{8}")
  }
}
