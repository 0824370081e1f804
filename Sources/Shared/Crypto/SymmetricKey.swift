import WhorlWire

/// A secret key of 32 bytes, with the operations that CTAP's `hmac-secret` extension needs.
package struct SymmetricKey: Sendable {
  private let bytes: SecretBytes
  private let crypto: Libcrypto

  package init(_ bytes: SecretBytes) throws(Refusal) {
    guard bytes.count == 32 else { throw Refusal(.cryptoFailure, #function) }
    self.bytes = bytes
    crypto = try Libcrypto.shared
  }

  /// HMAC with SHA-256.
  package func tag(of message: SecretBytes) throws(Refusal) -> SecretBytes {
    let hash = crypto.EVP_get_digestbyname(Hash.sha256.rawValue)
    return try SecretBytes(upTo: 32) { output in
      let result = bytes.withBytes { key in
        message.withBytes { crypto.HMAC(hash, key, 32, $0, message.count, output, nil) }
      }
      return result == nil ? 0 : 32
    }
  }

  /// True if `start` is the first 16 bytes of the message's tag. The comparison takes constant time.
  package func isTag(_ start: [UInt8], of message: SecretBytes) throws(Refusal) -> Bool {
    let whole = try tag(of: message)
    return start.count == 16 && whole.withBytes { crypto.CRYPTO_memcmp($0, start, 16) } == 0
  }

  /// AES-256-CBC over whole blocks, with an IV of zeros, as CTAP's first PIN protocol has it.
  package func encrypt(_ plain: SecretBytes) throws(Refusal) -> SecretBytes {
    try runCipher(on: plain, encrypting: true)
  }
  package func decrypt(_ sealed: SecretBytes) throws(Refusal) -> SecretBytes {
    try runCipher(on: sealed, encrypting: false)
  }

  private func runCipher(on input: SecretBytes, encrypting: Bool) throws(Refusal) -> SecretBytes {
    let context = crypto.EVP_CIPHER_CTX_new()
    defer { crypto.EVP_CIPHER_CTX_free(context) }
    let zeros = [UInt8](repeating: 0, count: 16)
    try check(
      bytes.withBytes { crypto.EVP_CipherInit(context, crypto.EVP_aes_256_cbc(), $0, zeros, encrypting ? 1 : 0) })
    try check(crypto.EVP_CIPHER_CTX_set_padding(context, 0))
    return try SecretBytes(upTo: input.count + 16) { output in
      var size: Int32 = 0
      let result = input.withBytes { crypto.EVP_CipherUpdate(context, output, &size, $0, Int32(clamping: input.count)) }
      return result == 1 ? Int(size) : 0
    }
  }
}
