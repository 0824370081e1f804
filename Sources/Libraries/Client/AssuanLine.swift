import WhorlSystem
import WhorlWire

/// One line of Assuan, the protocol between gpg-agent and pinentry. It may hold a passphrase.
package struct AssuanLine {
  package enum ErrorCode: UInt32 {
    case cancelled = 99
    case notConfirmed = 114
    case fullyCancelled = 198
  }

  package let bytes: SecretBytes

  package init(_ bytes: some Collection<UInt8>) { self.bytes = SecretBytes(bytes) }
  package init(_ text: String) { self.init(text.utf8) }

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

  package var text: String { String(decoding: payload, as: UTF8.self) }

  /// The cause that an `ERR` line gives, if it is one of these. The low half of a GnuPG error is its code.
  package var error: ErrorCode? {
    keyword == "ERR" ? text.words.first.flatMap { UInt32($0) }.flatMap { ErrorCode(rawValue: $0 & 0xFFFF) } : nil
  }

  /// True for the line that ends the replies to a command.
  package var isFinal: Bool { ["OK", "ERR"].contains(keyword) }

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
