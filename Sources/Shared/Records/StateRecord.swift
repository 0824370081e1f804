import WhorlSystem
import WhorlWire

/// The form of Whorl's small files: `whorl KIND VERSION`, then `key value` lines, then `end` and a checksum.
///
/// The checksum (FNV-1a) tells a truncated or corrupted file from a whole one. It is no defence against deliberate
/// changes: whoever can write the daemon's files is root.
package struct StateRecord {
  package static let version = 1
  private let kind: String
  package var fields: [String: String]

  package init(kind: String, _ fields: [String: String] = [:]) {
    self.kind = kind
    self.fields = fields
  }

  /// Parses a record. Returns nil unless the bytes are a whole record of this kind.
  package init?(kind: String, bytes: [UInt8]) {
    let lastLine = bytes.dropLast().lastIndex(of: 0x0A).map { $0 + 1 } ?? 0
    let body = bytes[..<lastLine]
    self.init(kind: kind, unchecked: body)
    guard body.starts(with: header.utf8), bytes[lastLine...].elementsEqual(Self.trailer(of: body).utf8) else {
      return nil
    }
  }

  /// Takes whatever lines there are, without a check. This is for a damaged file on which no decision rests.
  package init(kind: String, unchecked body: ArraySlice<UInt8>) {
    self.init(kind: kind)
    for line in body.split(separator: 0x0A).dropFirst() {
      let key = line.prefix { $0 != 0x20 }
      fields[String(decoding: key, as: UTF8.self)] = String(decoding: line.dropFirst(key.count + 1), as: UTF8.self)
    }
  }

  /// Reads a record from a file. Returns nil alike for a file that is absent, unreadable or damaged.
  package init?(kind: String, at path: String, limit: Int = 1 << 20) {
    guard let bytes = try? Files.read(path, limit: limit) else { return nil }
    self.init(kind: kind, bytes: bytes)
  }

  package var bytes: [UInt8] {
    let lines = fields.sorted { $0.key < $1.key }.map { "\($0.key) \($0.value)\n" }
    let body = Array((header + lines.joined()).utf8)
    return body + Self.trailer(of: body[...]).utf8
  }

  private var header: String { "whorl " + kind + " " + String(Self.version) + "\n" }

  private static func trailer(of body: ArraySlice<UInt8>) -> String {
    let sum = body.reduce(0xCBF2_9CE4_8422_2325 as UInt64) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
    return "end " + String(sum, radix: 16) + "\n"
  }

  package subscript(key: String) -> String? { fields[key] }

  package func bytes(_ key: String) -> [UInt8]? { fields[key].flatMap { [UInt8](hexadecimal: $0) } }
}
