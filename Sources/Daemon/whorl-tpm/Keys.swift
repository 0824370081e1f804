import WhorlCSystem
import WhorlCTSS
import WhorlWire

/// P-256 keys that the TPM makes and uses. Their private halves leave it only encrypted under its storage key.
extension TPM {
  func createKey() throws(Refusal) -> (blob: [UInt8], publicKey: [UInt8]) {
    var nothing = TPM2B_SENSITIVE_CREATE()
    let template = Self.keyTemplate(TPMA_OBJECT_SIGN_ENCRYPT | TPMA_OBJECT_DECRYPT)
    let (blob, area) = try create(template, holding: &nothing, session: emptyPassword)
    return (blob, [4] + area.unique.ecc.x.bytes + area.unique.ecc.y.bytes)
  }

  /// Signs with the loaded key, and returns r and s. This sends the TPM only one command, because the user has touched
  /// the reader and is waiting.
  func sign(_ digest: [UInt8]) throws(Refusal) -> SecretBytes {
    var input = TPM2B_DIGEST()
    input.size = UInt16(digest.count)
    withUnsafeMutableBytes(of: &input.buffer) { $0.copyBytes(from: digest) }
    var scheme = TPMT_SIG_SCHEME(scheme: TPM2_ALG_ECDSA, details: .init(ecdsa: .init(hashAlg: TPM2_ALG_SHA256)))
    var noTicket = TPMT_TK_HASHCHECK(tag: TPM2_ST_HASHCHECK, hierarchy: TPM2_RH_NULL, digest: TPM2B_DIGEST())
    var signature: UnsafeMutablePointer<TPMT_SIGNATURE>?
    defer { Esys_Free(signature) }
    let problem = tr("the TPM is busy, or would not sign")
    try check(Esys_Sign(context, object, emptyPassword, none, none, &input, &scheme, &noTicket, &signature), problem)
    guard let numbers = signature?.pointee.signature.ecdsa else { throw Refusal(.tpmFailure, problem) }
    let result = numbers.signatureR.bytes
    result.append(contentsOf: numbers.signatureS.bytes)
    return result
  }

  /// Runs ECDH with the loaded key, and returns the x coordinate of the shared point.
  func agree(with publicKey: [UInt8]) throws(Refusal) -> SecretBytes {
    var peer = TPM2B_ECC_POINT()
    peer.point.x = TPM2B_ECC_PARAMETER(publicKey.dropFirst().prefix(32))
    peer.point.y = TPM2B_ECC_PARAMETER(publicKey.suffix(32))
    var shared: UnsafeMutablePointer<TPM2B_ECC_POINT>?
    let problem = tr("the TPM is busy, or refuses the other side's key")
    try check(
      Esys_ECDH_ZGen(context, object, encryptedSession(TPMA_SESSION_ENCRYPT), none, none, &peer, &shared), problem)
    guard let shared else { throw Refusal(.tpmFailure, problem) }
    defer {
      explicit_bzero(shared, MemoryLayout<TPM2B_ECC_POINT>.size)
      Esys_Free(shared)
    }
    return shared.pointee.point.x.bytes
  }
}

extension TPM2B_ECC_PARAMETER {
  fileprivate init(_ number: ArraySlice<UInt8>) {
    self.init()
    size = UInt16(number.count)
    withUnsafeMutableBytes(of: &buffer) { $0.copyBytes(from: number) }
  }

  /// The number, padded to 32 bytes, because some TPMs leave out its leading zeros.
  fileprivate var bytes: SecretBytes {
    let number = SecretBytes(repeatElement(0, count: max(32 - Int(size), 0)))
    withUnsafeBytes(of: buffer) { number.append(contentsOf: $0.prefix(Int(size)).suffix(32)) }
    return number
  }
}
