import WhorlCrypto
import WhorlWire

/// Checks a server's signature. This only puts the key and the signature into the forms that libcrypto takes.
package enum HostSignature {
  private static let curves: [String: (oid: [UInt8], hash: Hash)] = [
    "ecdsa-sha2-nistp256": ([0x2A, 0x86, 0x48, 0xCE, 0x3D, 0x03, 0x01, 0x07], .sha256),
    "ecdsa-sha2-nistp384": ([0x2B, 0x81, 0x04, 0x00, 0x22], .sha384),
    "ecdsa-sha2-nistp521": ([0x2B, 0x81, 0x04, 0x00, 0x23], .sha512),
  ]
  private static let rsaHashes: [String: Hash] = ["ssh-rsa": .sha1, "rsa-sha2-256": .sha256, "rsa-sha2-512": .sha512]
  private static let ed25519OID: [UInt8] = [0x2B, 0x65, 0x70]
  private static let ellipticCurveOID: [UInt8] = [0x2A, 0x86, 0x48, 0xCE, 0x3D, 0x02, 0x01]
  private static let rsaOID: [UInt8] = [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 0x01, 0x01, 0x01]

  package static func isValid(_ signature: [UInt8], of message: [UInt8], by keyOrCertificate: [UInt8]) -> Bool {
    let key = SSHCertificate(keyOrCertificate)?.key ?? keyOrCertificate
    return (try? check(signature, of: message, by: key)) == true
  }

  private static func check(_ sshSignature: [UInt8], of message: [UInt8], by sshKey: [UInt8]) throws(WireError) -> Bool
  {
    var key = WireReader(SecretBytes(sshKey))
    var signed = WireReader(SecretBytes(sshSignature))
    let (keyType, algorithm): (String, String) = (try key.next(), try signed.next())
    let signature: [UInt8] = try signed.next()

    if keyType == "ssh-ed25519", algorithm == keyType {
      let publicKey = DER.publicKey(DER.oid(ed25519OID), try key.next())
      return isValidSignature(signature, of: message, byKey: publicKey, hash: nil)
    }
    if let curve = curves[keyType], algorithm == keyType {
      // Skip the curve's name.
      _ = try key.next() as String
      let publicKey = DER.publicKey(DER.oid(ellipticCurveOID) + DER.oid(curve.oid), try key.next())
      var numbers = WireReader(SecretBytes(signature))
      let pair = DER.sequence(DER.integer(try numbers.next()) + DER.integer(try numbers.next()))
      return isValidSignature(pair, of: message, byKey: publicKey, hash: curve.hash)
    }
    guard keyType == "ssh-rsa", let hash = rsaHashes[algorithm] else { return false }
    let (exponent, modulus): ([UInt8], [UInt8]) = (try key.next(), try key.next())
    let publicKey = DER.publicKey(
      DER.oid(rsaOID) + DER.null, DER.sequence(DER.integer(modulus) + DER.integer(exponent)))
    return isValidSignature(signature, of: message, byKey: publicKey, hash: hash)
  }
}

/// Writes ASN.1's distinguished encoding. An SSH mpint has the same bytes as the content of a DER integer.
private enum DER {
  static let null: [UInt8] = [0x05, 0x00]

  static func integer(_ bytes: [UInt8]) -> [UInt8] { element(0x02, bytes) }
  static func oid(_ bytes: [UInt8]) -> [UInt8] { element(0x06, bytes) }
  static func sequence(_ content: [UInt8]) -> [UInt8] { element(0x30, content) }

  /// X.509's SubjectPublicKeyInfo.
  static func publicKey(_ algorithm: [UInt8], _ key: [UInt8]) -> [UInt8] {
    sequence(sequence(algorithm) + element(0x03, [0] + key))
  }

  private static func element(_ tag: UInt8, _ content: [UInt8]) -> [UInt8] {
    let digits = Array(withUnsafeBytes(of: content.count.bigEndian, Array.init).drop { $0 == 0 })
    let length = content.count < 0x80 ? [UInt8(content.count)] : [0x80 | UInt8(digits.count)] + digits
    return [tag] + length + content
  }
}
