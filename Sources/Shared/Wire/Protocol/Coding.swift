package enum WireError: Error, Sendable {
  case truncated, tooLarge, unknownValue, invalidText
  case unsupportedVersion(UInt8)
}

/// A value with a form on the wire: its fields in order, integers big-endian, variable sizes after their length.
package protocol WireValue {
  init(from reader: inout WireReader) throws(WireError)
  func write(to writer: WireWriter)
}

/// A value that is sent after its length. A later release can add fields at its end, and older readers skip them.
package protocol WireRecord: WireValue {
  init(fields: inout WireReader) throws(WireError)
  func writeFields(to writer: WireWriter)
}

extension WireRecord {
  package init(from reader: inout WireReader) throws(WireError) {
    let run = try reader.run()
    var fields = WireReader(run.base, run.startIndex..<run.endIndex)
    try self.init(fields: &fields)
  }

  package func write(to writer: WireWriter) { writer.withLength { writeFields(to: writer) } }
}

/// Reads values from untrusted bytes. Every read is checked against the end, and a length that reaches past the end is
/// an error.
package struct WireReader {
  private let bytes: SecretBytes
  private var remaining: Range<Int>

  package init(_ bytes: SecretBytes, _ range: Range<Int>? = nil) {
    self.bytes = bytes
    remaining = (range ?? bytes.indices).clamped(to: bytes.indices)
  }

  package mutating func next<Value: WireValue>() throws(WireError) -> Value { try Value(from: &self) }

  package var isAtEnd: Bool { remaining.isEmpty }

  package mutating func tag() throws(WireError) -> UInt8 {
    guard let index = remaining.popFirst() else { throw .truncated }
    return bytes[index]
  }

  /// Reads the number of elements that follow. Each takes a byte at least, so a number larger than the bytes that
  /// remain is an error.
  mutating func length() throws(WireError) -> Int {
    let count: UInt32 = try next()
    guard count <= remaining.count else { throw .truncated }
    return Int(count)
  }

  package mutating func run() throws(WireError) -> Slice<SecretBytes> {
    let count = try length()
    let range = remaining.prefix(count)
    remaining = range.upperBound..<remaining.upperBound
    return bytes[range]
  }
}

package struct WireWriter {
  package let bytes: SecretBytes

  package init(_ bytes: SecretBytes = SecretBytes()) { self.bytes = bytes }

  @discardableResult package func put(_ value: some WireValue) -> WireWriter {
    value.write(to: self)
    return self
  }

  @discardableResult package func tag(_ byte: UInt8) -> WireWriter {
    bytes.append(byte)
    return self
  }

  /// Writes the length of what `body` writes, followed by those bytes.
  func withLength(_ body: () -> Void) {
    let start = bytes.count
    put(UInt32(0))
    body()
    let length = bytes.count - start - 4
    for byte in 0..<4 { bytes[start + byte] = UInt8(truncatingIfNeeded: length >> (24 - byte * 8)) }
  }

  package func run(_ run: some Collection<UInt8>) { put(UInt32(clamping: run.count)).bytes.append(contentsOf: run) }
}

extension WireValue where Self: FixedWidthInteger {
  package init(from reader: inout WireReader) throws(WireError) {
    self = 0
    for _ in 0..<Self.bitWidth / 8 { self = self << 8 | Self(truncatingIfNeeded: try reader.tag()) }
  }

  package func write(to writer: WireWriter) {
    for byte in (0..<Self.bitWidth / 8).reversed() { writer.tag(UInt8(truncatingIfNeeded: self >> (byte * 8))) }
  }
}

extension UInt8: WireValue {}
extension UInt32: WireValue {}
extension Int32: WireValue {}
extension Int64: WireValue {}

/// An `Int` on the wire is a count or a duration: 31 bits and never negative, so that no sum or product of two of them
/// overflows.
extension Int: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    let value: Int32 = try reader.next()
    guard value >= 0 else { throw .unknownValue }
    self = Int(value)
  }

  package func write(to writer: WireWriter) { writer.put(Int32(clamping: Swift.max(self, 0))) }
}

extension WireValue where Self: RawRepresentable, RawValue == UInt8 {
  package init(from reader: inout WireReader) throws(WireError) {
    guard let value = Self(rawValue: try reader.tag()) else { throw .unknownValue }
    self = value
  }

  package func write(to writer: WireWriter) { writer.tag(rawValue) }
}

extension Bool: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    let byte = try reader.tag()
    guard byte <= 1 else { throw .unknownValue }
    self = byte == 1
  }

  package func write(to writer: WireWriter) { writer.tag(self ? 1 : 0) }
}

/// A `String` on the wire is valid UTF-8 with no NUL, so that a name means the same to Swift and to C.
extension String: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    let bytes = Array(try reader.run())
    self.init(decoding: bytes, as: UTF8.self)
    guard utf8.elementsEqual(bytes), !bytes.contains(0) else { throw .invalidText }
  }

  package func write(to writer: WireWriter) { writer.run(utf8) }
}

extension SecretBytes: WireValue {
  package convenience init(from reader: inout WireReader) throws(WireError) { self.init(try reader.run()) }
  package func write(to writer: WireWriter) { writer.run(self) }
}

extension Optional: WireValue where Wrapped: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    self = try Bool(from: &reader) ? try Wrapped(from: &reader) : nil
  }

  package func write(to writer: WireWriter) {
    if let self { writer.put(true).put(self) } else { writer.put(false) }
  }
}

extension Array: WireValue where Element: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    self = []
    for _ in 0..<(try reader.length()) { append(try reader.next()) }
  }

  package func write(to writer: WireWriter) {
    writer.put(UInt32(clamping: count))
    for element in self { writer.put(element) }
  }
}
