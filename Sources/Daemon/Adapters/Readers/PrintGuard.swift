import WhorlCGLib
import WhorlCore
import WhorlGLib
import WhorlReaderProtocol
import WhorlWire

/// Proves that bytes are a whole print before libfprint sees them: `fp_print_deserialize` aborts on a truncated one.
///
/// A print is `FP3` and a little-endian GVariant: kind, driver, device id, "is on the sensor", finger, user,
/// description, Julian day, spare fields, and the data. The data is the driver's own, or NBIS minutiae as arrays of x,
/// y and angle. Forks of libfprint add a third kind: SDCP's holds the driver's data, and SIGFM's a list of scans.
package enum PrintGuard {
  package static let byteLimit = PrintBytes.limit
  private static let rawKind: Int32 = 1
  private static let minutiaeKind: Int32 = 2
  private static let forkKind: Int32 = 3

  package static func inspect(_ bytes: [UInt8]) throws(Refusal) -> Print {
    let fields = try fields(of: bytes)
    let kind = fields[0].int32
    let finger = fields[4].byte
    let day = fields[7].int32
    guard !fields[1].text.isEmpty, finger <= 10, day != 0, let data = fields[9].children.first else { throw damaged }
    switch (kind, data.type) {
    case (rawKind, "v"), (forkKind, "v"): break
    case (forkKind, "(a(ay))"): guard data.children.contains(where: { !$0.children.isEmpty }) else { throw damaged }
    case (minutiaeKind, "(a(aiaiai))"):
      let scans = data.children.flatMap(\.children)
      guard !scans.isEmpty, scans.allSatisfy(areSaneMinutiae) else { throw damaged }
    default: throw damaged
    }
    return Print(
      bytes: bytes, readerID: fields[1].text + "/" + fields[2].text, identity: data.bytes,
      isOnSensor: fields[3].bool, day: max(Int(day), 0))
  }

  /// The name by which a virtual reader knows the finger of a print.
  static func virtualName(of print: Print) -> String? {
    let name = (try? fields(of: print.bytes))?[9].children.first?.children.first
    return name?.type == "s" ? name?.text : nil
  }

  private static var damaged: Refusal { Refusal(.damagedPrints, tr("it is cut short or damaged")) }

  private static func fields(of bytes: [UInt8]) throws(Refusal) -> [Variant] {
    guard bytes.starts(with: "FP3".utf8) else {
      throw bytes.count < 3 ? damaged : Refusal(.damagedPrints, tr("it is not a libfprint print"))
    }
    guard (4...byteLimit).contains(bytes.count) else { throw damaged }
    let type = g_variant_type_new("(issbymsmsia{sv}v)")
    let body = g_bytes_new(Array(bytes[3...]), gsize(bytes.count - 3))
    defer {
      g_bytes_unref(body)
      g_variant_type_free(type)
    }
    let whole = Variant(g_variant_ref_sink(g_variant_new_from_bytes(type, body, 0)))
    guard whole.isWellFormed else { throw damaged }
    return whole.children
  }

  /// The matcher has room for 200 points, and squares their distances in 32 bits.
  private static func areSaneMinutiae(_ scan: Variant) -> Bool {
    let columns = scan.children.map(\.int32s)
    return zip(columns, [-8192...8192, -8192...8192, -360...360] as [ClosedRange<Int32>]).allSatisfy { column, range in
      column.count == columns[0].count && column.count <= 200 && column.allSatisfy(range.contains)
    }
  }
}

/// Owns one reference to a GVariant. Each accessor is for a value whose type has been checked.
private final class Variant {
  /// Never handed out: the optimiser may release a variant the moment that its pointer has been read.
  private let pointer: OpaquePointer?

  init(_ pointer: OpaquePointer?) { self.pointer = pointer }
  deinit { g_variant_unref(pointer) }

  var type: String { String(glib: g_variant_get_type_string(pointer)) }
  var text: String { String(glib: g_variant_get_string(pointer, nil)) }
  var isWellFormed: Bool { g_variant_is_normal_form(pointer) != 0 }
  var bool: Bool { g_variant_get_boolean(pointer) != 0 }
  var byte: UInt8 { g_variant_get_byte(pointer) }
  var int32: Int32 { g_variant_get_int32(pointer) }
  var children: [Variant] {
    (0..<g_variant_n_children(pointer)).map { Variant(g_variant_get_child_value(pointer, $0)) }
  }

  var bytes: [UInt8] {
    Array(UnsafeRawBufferPointer(start: g_variant_get_data(pointer), count: Int(g_variant_get_size(pointer))))
  }

  var int32s: [Int32] {
    var count: gsize = 0
    let start = g_variant_get_fixed_array(pointer, &count, 4)
    return Array(UnsafeBufferPointer(start: start?.assumingMemoryBound(to: Int32.self), count: Int(count)))
  }
}
