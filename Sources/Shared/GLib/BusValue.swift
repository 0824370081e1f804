import WhorlCGLib

/// A D-Bus value. GLib does the marshalling; this type only keeps GVariant pointers away from the rest of the code.
package indirect enum BusValue: Sendable, Equatable {
  case bool(Bool)
  case byte(UInt8)
  case int32(Int32)
  case uint32(UInt32)
  case string(String)
  case path(String)
  /// An index into the descriptors that travel with the message.
  case handle(Int32)
  case variant(BusValue)
  /// The D-Bus signature of the elements' type, and the elements.
  case array(String, [BusValue])
  case tuple([BusValue])
  case entry(BusValue, BusValue)
  /// A value of a type that Whorl never reads.
  case other

  /// Makes a dictionary of type `a{sv}`, sorted by key.
  package static func properties(_ values: [String: BusValue]) -> BusValue {
    .array("{sv}", values.sorted { $0.key < $1.key }.map { .entry(.string($0.key), .variant($0.value)) })
  }

  package static func strings(_ values: [String]) -> BusValue { .array("s", values.map(BusValue.string)) }

  package var text: String? {
    switch self {
    case .string(let text), .path(let text): text
    case .variant(let inner): inner.text
    default: nil
    }
  }

  package var isTrue: Bool { self == .bool(true) || self == .variant(.bool(true)) }

  package var number: UInt32? {
    switch self {
    case .uint32(let number): number
    case .variant(let inner): inner.number
    default: nil
    }
  }

  package var elements: [BusValue] {
    switch self {
    case .array(_, let elements), .tuple(let elements): elements
    case .entry(let key, let value): [key, value]
    case .variant(let inner): inner.elements
    default: []
    }
  }

  /// The element at `index`. A missing one reads as `other`, so a reply of the wrong shape cannot crash the program.
  package subscript(index: Int) -> BusValue { elements.dropFirst(index).first ?? .other }
  package subscript(key: String) -> BusValue { elements.first { $0[0].text == key }?[1] ?? .other }

  init(_ variant: OpaquePointer?) {
    guard let variant else {
      self = .tuple([])
      return
    }
    func children() -> [BusValue] {
      (0..<g_variant_n_children(variant)).map { index in
        let child = g_variant_get_child_value(variant, index)
        defer { g_variant_unref(child) }
        return BusValue(child)
      }
    }
    let type = String(glib: g_variant_get_type_string(variant))
    switch type.first {
    case "b": self = .bool(g_variant_get_boolean(variant) != 0)
    case "i": self = .int32(g_variant_get_int32(variant))
    case "u": self = .uint32(g_variant_get_uint32(variant))
    case "h": self = .handle(g_variant_get_handle(variant))
    case "s": self = .string(String(glib: g_variant_get_string(variant, nil)))
    case "o": self = .path(String(glib: g_variant_get_string(variant, nil)))
    case "v": self = .variant(children().first ?? .other)
    case "a": self = type == "ay" ? .other : .array(String(type.dropFirst()), children())
    case "(": self = .tuple(children())
    case "{": self = .entry(children().first ?? .other, children().last ?? .other)
    default: self = .other
    }
  }

  /// Makes a GVariant with a floating reference, which the GLib call that receives it takes over.
  func makeVariant() -> OpaquePointer? {
    switch self {
    case .bool(let value): return g_variant_new_boolean(value ? 1 : 0)
    case .byte(let value): return g_variant_new_byte(value)
    case .int32(let value): return g_variant_new_int32(value)
    case .uint32(let value): return g_variant_new_uint32(value)
    case .handle(let value): return g_variant_new_handle(value)
    case .string(let value): return g_variant_new_string(value)
    case .path(let value): return g_variant_new_object_path(value)
    case .variant(let inner): return g_variant_new_variant(inner.makeVariant())
    case .entry(let key, let value): return g_variant_new_dict_entry(key.makeVariant(), value.makeVariant())
    case .tuple(let elements): return g_variant_new_tuple(elements.map { $0.makeVariant() }, gsize(elements.count))
    case .other: return g_variant_new_string("")
    case .array(let signature, let elements):
      let type = g_variant_type_new(signature)
      defer { g_variant_type_free(type) }
      return g_variant_new_array(type, elements.map { $0.makeVariant() }, gsize(elements.count))
    }
  }
}
