import WhorlWire

package enum Hash: String, Sendable {
  case sha1 = "SHA1"
  case sha224 = "SHA224"
  case sha256 = "SHA256"
  case sha384 = "SHA384"
  case sha512 = "SHA512"

  /// The size of a digest, in bytes.
  package var size: Int {
    switch self {
    case .sha1: 20
    case .sha224: 28
    case .sha256: 32
    case .sha384: 48
    case .sha512: 64
    }
  }

  package func digest(of message: [UInt8]) throws(Refusal) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: size)
    try check(Libcrypto.shared.EVP_Q_digest(nil, rawValue, nil, message, message.count, &digest, nil))
    return digest
  }

  /// The key derivation of ANSI X9.63.
  package func deriveKey(from secret: SecretBytes, sharedInfo: [UInt8], size: Int) throws(Refusal) -> SecretBytes {
    let crypto = try Libcrypto.shared
    let hash = crypto.EVP_get_digestbyname(rawValue)
    return try SecretBytes(upTo: size) { key in
      let result = secret.withBytes {
        crypto.ECDH_KDF_X9_62(key, size, $0, secret.count, sharedInfo, sharedInfo.count, hash)
      }
      return result == 1 ? size : 0
    }
  }
}

package func base64(_ bytes: [UInt8]) throws(Refusal) -> String {
  var text = [UInt8](repeating: 0, count: bytes.count / 3 * 4 + 5)
  let size = try Libcrypto.shared.EVP_EncodeBlock(&text, bytes, Int32(clamping: bytes.count))
  return String(decoding: text.prefix(Int(size)), as: UTF8.self)
}
