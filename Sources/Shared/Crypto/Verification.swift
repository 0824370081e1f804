import WhorlWire

/// Checks a signature by any kind of key that libcrypto knows. `publicKey` is X.509's SubjectPublicKeyInfo. `hash` is nil
/// for Ed25519, which has its own.
package func isValidSignature(_ signature: [UInt8], of message: [UInt8], byKey publicKey: [UInt8], hash: Hash?) -> Bool
{
  guard let crypto = try? Libcrypto.shared else { return false }
  let key = publicKey.withUnsafeBufferPointer { bytes in
    var cursor = bytes.baseAddress
    return crypto.d2i_PUBKEY(nil, &cursor, bytes.count)
  }
  guard let key else { return false }
  defer { crypto.EVP_PKEY_free(key) }
  guard let context = crypto.EVP_MD_CTX_new() else { return false }
  defer { crypto.EVP_MD_CTX_free(context) }
  let digest = hash.flatMap { crypto.EVP_get_digestbyname($0.rawValue) }
  return crypto.EVP_DigestVerifyInit(context, nil, digest, nil, key) == 1
    && crypto.EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
}
