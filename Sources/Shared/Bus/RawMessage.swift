import WhorlCSystem
import WhorlCSystemd
import WhorlWire

/// One sd_bus_message, and the conversion of its body from and to `BusValue`.
final class RawMessage {
  let pointer: OpaquePointer?
  /// About how many more bytes may be read from the body. The bus itself lets a message have many megabytes.
  var bytesLeft = Int.max

  init(retaining pointer: OpaquePointer?) { self.pointer = sd_bus_message_ref(pointer) }

  /// Makes a message with one of the `sd_bus_message_new_` functions, and gives it its arguments.
  init(_ arguments: [BusValue], make: (UnsafeMutablePointer<OpaquePointer?>) -> Int32) throws(BusError) {
    var made: OpaquePointer?
    try BusError.check(make(&made))
    pointer = made
    for argument in arguments { try append(argument) }
  }

  deinit { sd_bus_message_unref(pointer) }

  var sender: String { Self.text(sd_bus_message_get_sender(pointer)) }
  var path: String { Self.text(sd_bus_message_get_path(pointer)) }
  var interface: String { Self.text(sd_bus_message_get_interface(pointer)) }
  var member: String { Self.text(sd_bus_message_get_member(pointer)) }
  var isBroadcast: Bool { sd_bus_message_get_destination(pointer) == nil }
  var signature: String { Self.text(sd_bus_message_get_signature(pointer, 1)) }

  /// Nil unless the message is an error.
  var error: BusError? {
    sd_bus_message_get_error(pointer).map { BusError(Self.text($0.pointee.name), Self.text($0.pointee.message)) }
  }

  /// Queues the message. On a connection that has ended, it is dropped.
  func send() { sd_bus_send(nil, pointer, nil) }

  private static func text(_ text: UnsafePointer<CChar>?) -> String { text.map { String(cString: $0) } ?? "" }

  // MARK: Reading

  /// Reads to the end of the body, or of the container that has been entered.
  func readValues() throws(BusError) -> [BusValue] {
    var values: [BusValue] = []
    var type: CChar = 0
    var contents: UnsafePointer<CChar>?
    while try BusError.check(sd_bus_message_peek_type(pointer, &type, &contents)) > 0 {
      try count(bytes: 64)
      values.append(try readValue(of: type, holding: Self.text(contents)))
    }
    return values
  }

  private func count(bytes: Int) throws(BusError) {
    bytesLeft -= bytes
    guard bytesLeft >= 0 else { throw .standard("LimitsExceeded", "The call is too large") }
  }

  private func readBytes() throws(BusError) -> SecretBytes {
    // Have sd-bus wipe the message when it frees it.
    sd_bus_message_sensitive(pointer)
    var start: UnsafeRawPointer?
    var size = 0
    try BusError.check(sd_bus_message_read_array(pointer, CChar(UInt8(ascii: "y")), &start, &size))
    try count(bytes: size)
    return SecretBytes(UnsafeRawBufferPointer(start: start, count: size))
  }

  private func readValue(of type: CChar, holding contents: String) throws(BusError) -> BusValue {
    func basic<Value: BitwiseCopyable>(_ initial: Value) throws(BusError) -> Value {
      var value = initial
      try BusError.check(withUnsafeMutablePointer(to: &value) { sd_bus_message_read_basic(pointer, type, $0) })
      return value
    }
    func text() throws(BusError) -> String {
      let text: UnsafePointer<CChar>? = try basic(nil)
      try count(bytes: text.map { strlen($0) } ?? 0)
      return Self.text(text)
    }
    func children() throws(BusError) -> [BusValue] {
      try BusError.check(sd_bus_message_enter_container(pointer, type, contents))
      let values = try readValues()
      try BusError.check(sd_bus_message_exit_container(pointer))
      return values
    }
    switch Unicode.Scalar(UInt8(truncatingIfNeeded: type)) {
    case "b": return .bool(try basic(0 as Int32) != 0)
    case "i": return .int32(try basic(0))
    case "u": return .uint32(try basic(0))
    case "s": return .string(try text())
    case "o": return .path(try text())
    case "h":
      let number: Int32 = try basic(-1)
      return (try? Descriptor(duplicating: number)).map(BusValue.handle) ?? .other
    case "v": return .variant(try children().first ?? .other)
    case "a": return contents == "y" ? .bytes(try readBytes()) : .array(contents, try children())
    case "r": return .tuple(try children())
    case "e":
      let pair = try children()
      return .entry(pair.first ?? .other, pair.last ?? .other)
    default:
      try BusError.check(sd_bus_message_skip(pointer, nil))
      return .other
    }
  }

  // MARK: Writing

  private func append(_ value: BusValue) throws(BusError) {
    let type = CChar(truncatingIfNeeded: value.signature.utf8.first ?? 0)
    func basic(_ value: some BitwiseCopyable) throws(BusError) {
      try BusError.check(withUnsafePointer(to: value) { sd_bus_message_append_basic(pointer, type, $0) })
    }
    func container(_ kind: Unicode.Scalar, _ contents: String, _ children: [BusValue]) throws(BusError) {
      try BusError.check(sd_bus_message_open_container(pointer, CChar(kind.value), contents))
      for child in children { try append(child) }
      try BusError.check(sd_bus_message_close_container(pointer))
    }
    switch value {
    case .bool(let flag): try basic(Int32(flag ? 1 : 0))
    case .byte(let number): try basic(number)
    case .int32(let number): try basic(number)
    case .uint32(let number): try basic(number)
    case .handle(let descriptor): try basic(descriptor.number)
    case .string(let text), .path(let text):
      try BusError.check(sd_bus_message_append_basic(pointer, type, text.fitForBus))
    case .bytes(let bytes):
      sd_bus_message_sensitive(pointer)
      try BusError.check(
        bytes.withPointer { sd_bus_message_append_array(pointer, CChar(UInt8(ascii: "y")), $0, bytes.count) })
    case .other: try append(.string(""))
    case .variant(let inner): try container("v", inner.signature, [inner])
    case .array(let signature, let elements): try container("a", signature, elements)
    case .tuple(let elements): try container("r", elements.map(\.signature).joined(), elements)
    case .entry(let key, let inner): try container("e", key.signature + inner.signature, [key, inner])
    }
  }
}

extension String {
  /// sd-bus refuses a whole message for one of Unicode's noncharacters, such as U+FFFF, so those are replaced.
  var fitForBus: String {
    String(String.UnicodeScalarView(unicodeScalars.map { $0.properties.isNoncharacterCodePoint ? "\u{FFFD}" : $0 }))
  }
}
