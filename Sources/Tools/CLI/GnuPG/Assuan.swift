import WhorlCSystem
import WhorlSystem
import WhorlWire

/// One line of Assuan, the protocol between gpg-agent and pinentry. It may hold a passphrase.
package struct AssuanLine {
  package let bytes: SecretBytes

  package init(_ bytes: some Collection<UInt8>) { self.bytes = SecretBytes(bytes) }
  init(_ text: String) { self.init(text.utf8) }

  /// The command, or the kind of reply.
  package var keyword: String { String(decoding: bytes.prefix(20).prefix { $0 != 0x20 }, as: UTF8.self).uppercased() }

  /// What follows the keyword, with its escapes undone.
  package var payload: SecretBytes {
    let plain = SecretBytes()
    var rest = bytes.drop { $0 != 0x20 }.dropFirst()
    while let byte = rest.popFirst() {
      let value = byte == UInt8(ascii: "%") ? UInt8(String(decoding: rest.prefix(2), as: UTF8.self), radix: 16) : nil
      plain.append(value ?? byte)
      if value != nil { rest = rest.dropFirst(2) }
    }
    return plain
  }

  var text: String { String(decoding: payload, as: UTF8.self) }

  /// The lines that carry `value`. Assuan allows 1,000 bytes in each, and an escape takes three.
  package static func data(_ value: SecretBytes) -> [AssuanLine] {
    stride(from: 0, to: value.count, by: 300).map { start in
      let line = AssuanLine("D ")
      for byte in value[start...].prefix(300) {
        let isPlain = byte >= 0x20 && byte != UInt8(ascii: "%")
        if isPlain { line.bytes.append(byte) } else { line.bytes.append(contentsOf: ("%" + [byte].hexadecimal).utf8) }
      }
      return line
    }
  }
}

/// One end of an Assuan connection, with calls that block.
final class AssuanStream {
  private let input: Int32
  private let output: Int32
  private let unread = SecretBytes()

  init(input: Int32, output: Int32) {
    self.input = input
    self.output = output
  }

  /// Nil at the end of the input, and for a line that is far too long.
  func receive() -> AssuanLine? {
    while !unread.contains(0x0A) {
      guard unread.count < 65536, unread.append(upTo: 4096, { read(input, $0, 4096) }) > 0 else { return nil }
    }
    let line = AssuanLine(unread.prefix { $0 != 0x0A })
    unread.discard(first: line.bytes.count + 1)
    return line
  }

  /// A failure shows at the next `receive`.
  func send(_ line: AssuanLine) {
    let whole = SecretBytes(line.bytes)
    whole.append(0x0A)
    _ = whole.withPointer { write(output, $0, whole.count) }
  }
}
