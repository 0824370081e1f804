import WhorlWire

/// Encryption to a P-256 key, in the form that Apple's Security framework has. libcrypto does each step.
///
/// A message is a new public key, then the ciphertext of AES-128-GCM, then its tag. The AES key comes from the two keys'
/// shared secret by X9.63 with SHA-256, with the new public key as the shared info.
package struct ECIES {
  private static let pointSize = 65
  private static let blockSize = 16

  /// If true, the IV is derived after the AES key. Otherwise it is zeros, which is safe because each key is used once.
  private let derivesIV: Bool

  package init(derivesIV: Bool) { self.derivesIV = derivesIV }

  package func encrypt(_ plain: [UInt8], to publicKey: [UInt8]) throws(Refusal) -> [UInt8] {
    let sender = try P256Key.generate()
    let point = try sender.publicKey()
    var tag = [UInt8](repeating: 0, count: Self.blockSize)
    let secret = try sender.perform(.agree(publicKey: publicKey))
    guard let sealed = try runGCM(on: plain, tag: &tag, secret: secret, point: point, encrypting: true) else {
      throw Refusal(.cryptoFailure, #function)
    }
    return point + sealed + tag
  }

  /// `agree` returns the secret that the private key shares with a public key. It is not called for a malformed message.
  package func decrypt(_ message: [UInt8], agree: ([UInt8]) throws(Refusal) -> SecretBytes) throws(Refusal) -> [UInt8] {
    let damaged = Refusal(.badRequest, tr("the data is damaged, or was encrypted to another key"))
    let point = Array(message.prefix(Self.pointSize))
    guard message.count >= Self.pointSize + Self.blockSize, (try? P256Key(publicKey: point)) != nil else {
      throw damaged
    }
    var tag = Array(message.suffix(Self.blockSize))
    let sealed = Array(message.dropFirst(Self.pointSize).dropLast(Self.blockSize))
    guard let plain = try runGCM(on: sealed, tag: &tag, secret: agree(point), point: point, encrypting: false) else {
      throw damaged
    }
    return plain
  }

  /// Returns nil if the tag is wrong.
  private func runGCM(on input: [UInt8], tag: inout [UInt8], secret: SecretBytes, point: [UInt8], encrypting: Bool)
    throws(Refusal) -> [UInt8]?
  {
    guard let inputSize = Int32(exactly: input.count) else { throw Refusal(.itemTooLarge, String(Int32.max)) }
    let keyAndIV = try Hash.sha256.deriveKey(
      from: secret, sharedInfo: point, size: Self.blockSize * (derivesIV ? 2 : 1))
    if !derivesIV { keyAndIV.append(contentsOf: repeatElement(0, count: Self.blockSize)) }

    let crypto = try Libcrypto.shared
    let context = crypto.EVP_CIPHER_CTX_new()
    defer { crypto.EVP_CIPHER_CTX_free(context) }
    let (setIVLength, getTag, setTag, blockSize): (Int32, Int32, Int32, Int32) = (
      0x9, 0x10, 0x11, Int32(Self.blockSize)
    )
    let direction: Int32 = encrypting ? 1 : 0
    try check(crypto.EVP_CipherInit(context, crypto.EVP_aes_128_gcm(), nil, nil, direction))
    try check(crypto.EVP_CIPHER_CTX_ctrl(context, setIVLength, blockSize, nil))
    try check(keyAndIV.withBytes { crypto.EVP_CipherInit(context, nil, $0, $0 + Self.blockSize, direction) })

    var output = [UInt8](repeating: 0, count: input.count)
    var size: Int32 = 0
    if inputSize > 0 { try check(crypto.EVP_CipherUpdate(context, &output, &size, input, inputSize)) }
    if !encrypting { try check(crypto.EVP_CIPHER_CTX_ctrl(context, setTag, blockSize, &tag)) }
    // GCM has no last block to write.
    guard crypto.EVP_CipherFinal_ex(context, nil, &size) == 1 else { return nil }
    if encrypting { try check(crypto.EVP_CIPHER_CTX_ctrl(context, getTag, blockSize, &tag)) }
    return output
  }
}
