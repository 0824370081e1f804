import WhorlCSystem
import WhorlCTSS
import WhorlWire

/// Seals a key, so that only this TPM can give it back.
extension TPM {
  func seal(_ key: SecretBytes) throws(Refusal) -> [UInt8] {
    var template = Self.template(TPM2_ALG_KEYEDHASH, 0)
    template.publicArea.parameters.keyedHashDetail.scheme.scheme = TPM2_ALG_NULL
    var sensitive = TPM2B_SENSITIVE_CREATE()
    defer { explicit_bzero(&sensitive, MemoryLayout<TPM2B_SENSITIVE_CREATE>.size) }
    sensitive.sensitive.data.size = UInt16(key.count)
    withUnsafeMutableBytes(of: &sensitive.sensitive.data.buffer) { $0.copyBytes(from: key) }
    return try create(template, holding: &sensitive, session: encryptedSession(TPMA_SESSION_DECRYPT)).blob
  }

  func unseal(_ blob: [UInt8]) throws(Refusal) -> SecretBytes {
    let session = try encryptedSession(TPMA_SESSION_ENCRYPT)
    try load(blob)
    let problem = tr("the TPM would not unseal it")
    var data: UnsafeMutablePointer<TPM2B_SENSITIVE_DATA>?
    try check(Esys_Unseal(context, object, session, none, none, &data), problem)
    guard let data else { throw Refusal(.tpmFailure, problem) }
    defer {
      explicit_bzero(data, MemoryLayout<TPM2B_SENSITIVE_DATA>.size)
      Esys_Free(data)
    }
    let size = Int(data.pointee.size)
    return withUnsafeMutableBytes(of: &data.pointee.buffer) { SecretBytes($0.prefix(size)) }
  }
}
