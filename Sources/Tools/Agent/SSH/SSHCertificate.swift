import WhorlCSystem
import WhorlGLib
import WhorlSystem
import WhorlWire

/// A certificate in OpenSSH's format. See its PROTOCOL.certkeys. The server checks it, not the agent.
package struct SSHCertificate {
  let bytes: [UInt8]
  /// The public key that it certifies.
  package let key: [UInt8]
  /// Seconds since 1970.
  private let expiry: UInt64

  package init?(_ bytes: [UInt8]) { do { try self.init(reading: bytes) } catch { return nil } }

  private init(reading bytes: [UInt8]) throws(WireError) {
    var reader = WireReader(SecretBytes(bytes))
    func skipText() throws(WireError) { _ = try reader.next() as [UInt8] }
    let ending = "-cert-v01@openssh.com"
    let type: String = try reader.next()
    guard type.hasSuffix(ending) else { throw .unknownValue }
    // Skip the nonce.
    try skipText()
    let key = WireWriter().put(String(type.dropLast(ending.count)))
    for _ in 0..<(type.hasPrefix("ssh-ed25519") ? 1 : 2) { key.put(try reader.next() as [UInt8]) }
    // Skip the serial number, the kind, the key's id, the principals, and the start of the validity.
    _ = (
      try reader.next() as Int64, try reader.next() as UInt32, try skipText(), try skipText(),
      try reader.next() as Int64
    )
    expiry = UInt64(bitPattern: try reader.next())
    self.key = Array(key.bytes)
    self.bytes = bytes
  }

  /// The certificates in ~/.ssh that have not expired. `ssh-add` cannot hand one over, since it needs the private key's file.
  static var ofUser: [SSHCertificate] {
    guard let folder = environmentValue("HOME").map({ $0 + "/.ssh" }) else { return [] }
    let names = ((try? Files.list(folder)) ?? []).filter { $0.hasSuffix("-cert.pub") }
    let certificates = names.compactMap { name in
      Files.text(folder + "/" + name)?.words.dropFirst().first.flatMap { SSHCertificate([UInt8](base64: $0)) }
    }
    return certificates.filter { $0.expiry > UInt64(clamping: time(nil)) }
  }
}
