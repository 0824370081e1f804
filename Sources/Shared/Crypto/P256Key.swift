import WhorlWire

/// A P-256 key in this process's memory, with or without its private half. libcrypto does all the arithmetic.
package final class P256Key: @unchecked Sendable {
  /// What comes before the point in X.509's form of a public key.
  package static let publicKeyHeader: [UInt8] = [
    0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 0x02, 0x01,
    0x06, 0x08, 0x2A, 0x86, 0x48, 0xCE, 0x3D, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00,
  ]
  /// A buffer size, in bytes, that holds any encoding of a P-256 key or signature.
  private static let largestEncoding = 1024

  private let crypto: Libcrypto
  private let key: OpaquePointer

  private init(_ make: (Libcrypto) throws(Refusal) -> OpaquePointer?) throws(Refusal) {
    crypto = try Libcrypto.shared
    guard let key = try make(crypto) else { throw Refusal(.badRequest, tr("it holds no valid P-256 key")) }
    self.key = key
  }

  deinit { crypto.EVP_PKEY_free(key) }

  package static func generate() throws(Refusal) -> P256Key {
    try P256Key { crypto throws(Refusal) in
      let context = crypto.EVP_PKEY_CTX_new_from_name(nil, "EC", nil)
      defer { crypto.EVP_PKEY_CTX_free(context) }
      var key: OpaquePointer?
      try check(crypto.EVP_PKEY_keygen_init(context))
      try check(crypto.EVP_PKEY_CTX_set_group_name(context, "P-256"))
      try check(crypto.EVP_PKEY_generate(context, &key))
      return key
    }
  }

  /// Throws unless the bytes are an uncompressed point on the curve.
  package convenience init(publicKey: [UInt8]) throws(Refusal) {
    try self.init { crypto in
      guard publicKey.count == 65, publicKey.first == 4 else { return nil }
      return Self.read(SecretBytes(Self.publicKeyHeader + publicKey), with: crypto.d2i_PUBKEY)
    }
  }

  package convenience init(privatePart: SecretBytes) throws(Refusal) {
    try self.init { Self.read(privatePart, with: $0.d2i_AutoPrivateKey) }
  }

  /// The public key, as an uncompressed point.
  package func publicKey() throws(Refusal) -> [UInt8] { Array(try write(with: crypto.i2d_PUBKEY).suffix(65)) }

  /// The private key, in the DER form of SEC 1.
  package func privatePart() throws(Refusal) -> SecretBytes { try write(with: crypto.i2d_PrivateKey) }

  package func perform(_ use: KeyUse) throws(Refusal) -> SecretBytes {
    let context = crypto.EVP_PKEY_CTX_new(key, nil)
    defer { crypto.EVP_PKEY_CTX_free(context) }
    var size = Self.largestEncoding
    switch use {
    case .sign(let digest):
      try check(crypto.EVP_PKEY_sign_init(context))
      let der = try SecretBytes(upTo: size) {
        crypto.EVP_PKEY_sign(context, $0, &size, digest, digest.count) == 1 ? size : 0
      }
      return try numbers(inSignature: der)
    case .agree(let publicKey):
      let peer = try P256Key(publicKey: publicKey)
      try check(crypto.EVP_PKEY_derive_init(context))
      try check(withExtendedLifetime(peer) { crypto.EVP_PKEY_derive_set_peer(context, peer.key) })
      return try SecretBytes(upTo: size) { crypto.EVP_PKEY_derive(context, $0, &size) == 1 ? size : 0 }
    }
  }

  package func isValid(derSignature signature: [UInt8], of digest: [UInt8]) -> Bool {
    let context = crypto.EVP_PKEY_CTX_new(key, nil)
    defer { crypto.EVP_PKEY_CTX_free(context) }
    return crypto.EVP_PKEY_verify_init(context) == 1
      && crypto.EVP_PKEY_verify(context, signature, signature.count, digest, digest.count) == 1
  }

  /// Converts a DER signature to r and s, in 32 bytes each.
  private func numbers(inSignature der: SecretBytes) throws(Refusal) -> SecretBytes {
    guard let signature = Self.read(der, with: crypto.d2i_ECDSA_SIG) else { throw Refusal(.cryptoFailure, #function) }
    defer { crypto.ECDSA_SIG_free(signature) }
    var r: OpaquePointer?
    var s: OpaquePointer?
    crypto.ECDSA_SIG_get0(signature, &r, &s)
    let result = SecretBytes()
    for number in [r, s] {
      result.append(contentsOf: try SecretBytes(upTo: 32) { Int(crypto.BN_bn2binpad(number, $0, 32)) })
    }
    return result
  }

  private static func read(_ der: SecretBytes, with reader: Libcrypto.Reader) -> OpaquePointer? {
    der.withBytes { start in
      var cursor: Libcrypto.Input = start
      return reader(nil, &cursor, der.count)
    }
  }

  private func write(with writer: Libcrypto.Writer) throws(Refusal) -> SecretBytes {
    try SecretBytes(upTo: Self.largestEncoding) { start in
      var cursor = start
      return Int(writer(key, &cursor))
    }
  }
}
