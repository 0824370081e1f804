import WhorlSystem
import WhorlWire

/// The format of a secret's file: a version line, a 32-bit length, a sealed description of that length, and the
/// sealed value. Description and value are sealed separately, so that an item with a damaged value can still be
/// listed by name.
struct SealedFile {
  private static let versionLine = Array("whorl secret 1\n".utf8)

  let description: SecretBytes
  /// The secret's value, or nil if that part of the file is damaged.
  let value: SecretBytes?

  init(description: SecretBytes, value: SecretBytes?) {
    self.description = description
    self.value = value
  }

  /// Decrypts a file. Description and value are both bound to `place`, the file's path within the vault, so neither
  /// opens if it is moved to another name.
  init?(opening bytes: [UInt8], at place: String, with cipher: Cipher) {
    guard bytes.starts(with: Self.versionLine) else { return nil }
    let context = Self.versionLine + place.utf8
    let length = bytes.dropFirst(Self.versionLine.count).prefix(4).reduce(0) { $0 << 8 | Int($1) }
    let body = bytes.dropFirst(Self.versionLine.count + 4)
    guard length <= body.count, let description = cipher.open(body.prefix(length), context: context) else { return nil }
    self.description = description
    value = cipher.open(body.dropFirst(length), context: context + body.prefix(length))
  }

  func bytes(at place: String, with cipher: Cipher) -> [UInt8] {
    let context = Self.versionLine + place.utf8
    let head = cipher.seal(description, context: context)
    let length = Array(WireWriter().put(UInt32(head.count)).bytes)
    return Self.versionLine + length + head + (value.map { cipher.seal($0, context: context + head) } ?? [])
  }
}
