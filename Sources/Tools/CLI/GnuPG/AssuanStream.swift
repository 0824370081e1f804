import WhorlCSystem
import WhorlClient
import WhorlWire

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
