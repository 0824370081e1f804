import WhorlCCBOR

/// A value of the part of CBOR that CTAP uses.
package indirect enum CBOR: Hashable, Sendable {
  case integer(Int)
  case bytes([UInt8])
  case text(String)
  case bool(Bool)
  case array([CBOR])
  case map([CBOR: CBOR])
  /// A null or a float, which only an unknown extension could hold.
  case other

  /// The value's encoding, in CTAP's canonical form.
  package var encoded: [UInt8] {
    var head = [UInt8](repeating: 0, count: 9)
    func write<Number: BinaryInteger>(_ writer: (Number, UnsafeMutablePointer<UInt8>?, Int) -> Int, _ number: Int)
      -> [UInt8]
    {
      let size = writer(Number(number), &head, 9)
      return Array(head.prefix(size))
    }
    switch self {
    case .integer(let number):
      return number < 0 ? write(cbor_encode_negint, ~number) : write(cbor_encode_uint, number)
    case .bytes(let bytes): return write(cbor_encode_bytestring_start, bytes.count) + bytes
    case .text(let text): return write(cbor_encode_string_start, text.utf8.count) + text.utf8
    case .array(let elements): return write(cbor_encode_array_start, elements.count) + elements.flatMap(\.encoded)
    case .map(let pairs):
      // Sorting the bytes puts the keys in order of type, then of length, then of content.
      let sorted = pairs.map { $0.encoded + $1.encoded }.sorted { $0.lexicographicallyPrecedes($1) }
      return write(cbor_encode_map_start, pairs.count) + sorted.joined()
    case .bool(let value):
      let size = cbor_encode_bool(value, &head, 9)
      return Array(head.prefix(size))
    case .other: return [0xF6]
    }
  }

  /// Decodes `bytes`, which must hold exactly one value. A declared length is never trusted before the content has
  /// been read.
  package init(decoding bytes: [UInt8]) throws(CTAPStatus) {
    var rest = bytes[...]
    try self.init(taking: &rest, depthLeft: 8)
    guard rest.isEmpty else { throw .invalidCBOR }
  }

  private init(taking rest: inout ArraySlice<UInt8>, depthLeft: Int) throws(CTAPStatus) {
    guard depthLeft > 0 else { throw .invalidCBOR }
    switch try Head(taking: &rest) {
    case .whole(let value): self = value
    case .array(let count):
      var elements: [CBOR] = []
      for _ in 0..<count { elements.append(try CBOR(taking: &rest, depthLeft: depthLeft - 1)) }
      self = .array(elements)
    case .map(let count):
      var pairs: [CBOR: CBOR] = [:]
      for _ in 0..<count {
        let key = try CBOR(taking: &rest, depthLeft: 1)
        guard pairs[key] == nil else { throw .invalidCBOR }
        pairs[key] = try CBOR(taking: &rest, depthLeft: depthLeft - 1)
      }
      self = .map(pairs)
    case .forbidden: throw .invalidCBOR
    }
  }
}

extension CBOR: ExpressibleByIntegerLiteral, ExpressibleByStringLiteral {
  package init(integerLiteral number: Int) { self = .integer(number) }
  package init(stringLiteral text: String) { self = .text(text) }
}

/// What one call of libcbor's decoder finds.
private enum Head {
  case whole(CBOR)
  case array(count: Int)
  case map(count: Int)
  /// A tag, an indefinite length, or a number beyond 63 bits.
  case forbidden

  init(taking rest: inout ArraySlice<UInt8>) throws(CTAPStatus) {
    // Reject strings with a 64-bit length before libcbor sees them: version 0.8 overflows when it adds such a length to
    // its position. No valid message is that long.
    guard let first = rest.first, first != 0x5B, first != 0x7B else { throw .invalidCBOR }
    var callbacks = Self.callbacks(addingTo: cbor_empty_callbacks)
    var head = Head.forbidden
    let input = Array(rest)
    let result = withUnsafeMutablePointer(to: &head) { cbor_stream_decode(input, input.count, &callbacks, $0) }
    guard result.status == CBOR_DECODER_FINISHED else { throw .invalidCBOR }
    rest = rest.dropFirst(result.read)
    self = head
  }

  private static func callbacks(addingTo empty: cbor_callbacks) -> cbor_callbacks {
    var callbacks = empty
    callbacks.uint8 = { Head.integer($1).store(in: $0) }
    callbacks.uint16 = { Head.integer($1).store(in: $0) }
    callbacks.uint32 = { Head.integer($1).store(in: $0) }
    callbacks.uint64 = { Head.integer($1).store(in: $0) }
    callbacks.negint8 = { Head.integer($1, isNegative: true).store(in: $0) }
    callbacks.negint16 = { Head.integer($1, isNegative: true).store(in: $0) }
    callbacks.negint32 = { Head.integer($1, isNegative: true).store(in: $0) }
    callbacks.negint64 = { Head.integer($1, isNegative: true).store(in: $0) }
    callbacks.byte_string = { Head.whole(.bytes(Array(UnsafeBufferPointer(start: $1, count: Int($2))))).store(in: $0) }
    callbacks.string = {
      Head.whole(.text(String(decoding: UnsafeBufferPointer(start: $1, count: Int($2)), as: UTF8.self))).store(in: $0)
    }
    callbacks.array_start = { Head.array(count: Int(clamping: UInt(truncatingIfNeeded: $1))).store(in: $0) }
    callbacks.map_start = { Head.map(count: Int(clamping: UInt(truncatingIfNeeded: $1))).store(in: $0) }
    callbacks.boolean = { Head.whole(.bool($1)).store(in: $0) }
    callbacks.null = { Head.whole(.other).store(in: $0) }
    callbacks.float2 = { context, _ in Head.whole(.other).store(in: context) }
    callbacks.float4 = { context, _ in Head.whole(.other).store(in: context) }
    callbacks.float8 = { context, _ in Head.whole(.other).store(in: context) }
    return callbacks
  }

  private static func integer(_ stored: some UnsignedInteger, isNegative: Bool = false) -> Head {
    Int(exactly: stored).map { .whole(.integer(isNegative ? ~$0 : $0)) } ?? .forbidden
  }

  private func store(in context: UnsafeMutableRawPointer?) {
    context?.assumingMemoryBound(to: Head.self).pointee = self
  }
}
