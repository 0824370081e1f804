import WhorlWire

/// A D-Bus value. sd-bus does the marshalling; this type only keeps its pointers away from the rest of the code.
package indirect enum BusValue: Sendable, Equatable {
  case bool(Bool)
  case byte(UInt8)
  case int32(Int32)
  case uint32(UInt32)
  case string(String)
  case path(String)
  case handle(Descriptor)
  /// An array of bytes. It is treated as a secret.
  case bytes(SecretBytes)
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

  package var descriptor: Descriptor? {
    switch self {
    case .handle(let descriptor): descriptor
    case .variant(let inner): inner.descriptor
    default: nil
    }
  }

  package var bytes: SecretBytes? { if case .bytes(let bytes) = self { bytes } else { nil } }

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

  /// The value's type, in D-Bus's notation.
  var signature: String {
    switch self {
    case .bool: "b"
    case .byte: "y"
    case .int32: "i"
    case .uint32: "u"
    case .string, .other: "s"
    case .path: "o"
    case .handle: "h"
    case .bytes: "ay"
    case .variant: "v"
    case .array(let element, _): "a" + element
    case .tuple(let elements): "(" + elements.map(\.signature).joined() + ")"
    case .entry(let key, let value): "{" + key.signature + value.signature + "}"
    }
  }
}

extension Descriptor: Equatable {
  package static func == (left: Descriptor, right: Descriptor) -> Bool { left === right }
}

extension SecretBytes: Equatable {
  package static func == (left: SecretBytes, right: SecretBytes) -> Bool { left === right }
}
