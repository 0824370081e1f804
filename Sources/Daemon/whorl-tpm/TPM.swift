import WhorlCSystem
import WhorlCTSS
import WhorlWire

/// A connection to the TPM, and objects under one of its storage keys. Its calls block.
///
/// No object is bound to boot measurements (PCRs), so a new kernel or boot loader changes nothing. A secret crosses the
/// TPM's bus encrypted, in a session salted with the storage key.
final class TPM {
  let none = ESYS_TR(ESYS_TR_NONE)
  /// Authorises the use of an object whose password is empty, as it is for all of Whorl's objects.
  let emptyPassword = ESYS_TR(ESYS_TR_PASSWORD)
  private(set) var context: OpaquePointer?
  /// The object that `load` has loaded.
  private(set) var object = ESYS_TR(ESYS_TR_NONE)
  private var transport: OpaquePointer?
  var storageKey = ESYS_TR(ESYS_TR_NONE)
  /// True if the storage key is the one that the TPM stores at the standard handle. That key is not flushed after use.
  var storageKeyIsPersistent = false
  private var session = ESYS_TR(ESYS_TR_NONE)

  /// `address` is a TCTI, such as `device:/dev/tpmrm0`.
  init(at address: String) throws(Refusal) {
    try check(Tss2_TctiLdr_Initialize(address, &transport), tr("the TPM at %1 is missing or busy", address))
    try check(Esys_Initialize(&context, transport, nil), tr("the TPM at %1 is missing or busy", address))
  }

  deinit {
    for handle in [object, session] where handle != none { Esys_FlushContext(context, handle) }
    closeStorageKey()
    if context != nil { Esys_Finalize(&context) }
    if transport != nil { Tss2_TctiLdr_Finalize(&transport) }
  }

  /// A session that encrypts the first parameter of a command (`TPMA_SESSION_DECRYPT`) or of its answer
  /// (`TPMA_SESSION_ENCRYPT`).
  func encryptedSession(_ direction: TPMA_SESSION) throws(Refusal) -> ESYS_TR {
    var cipher = TPMT_SYM_DEF(algorithm: TPM2_ALG_AES, keyBits: .init(aes: 128), mode: .init(aes: TPM2_ALG_CFB))
    if session == none {
      try check(
        Esys_StartAuthSession(
          context, storageKey, none, none, none, none, nil, TPM2_SE_HMAC, &cipher, TPM2_ALG_SHA256, &session),
        tr("the TPM is busy"))
    }
    Esys_TRSess_SetAttributes(context, session, direction | TPMA_SESSION_CONTINUESESSION, 0xFF)
    return session
  }

  // MARK: Objects

  static func template(_ type: TPM2_ALG_ID, _ attributes: TPMA_OBJECT) -> TPM2B_PUBLIC {
    var template = TPM2B_PUBLIC()
    template.publicArea.type = type
    template.publicArea.nameAlg = TPM2_ALG_SHA256
    template.publicArea.objectAttributes =
      attributes | TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT | TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA
    return template
  }

  /// The template of a P-256 key that the TPM generates itself, and never reveals.
  static func keyTemplate(_ attributes: TPMA_OBJECT) -> TPM2B_PUBLIC {
    var template = template(TPM2_ALG_ECC, attributes | TPMA_OBJECT_SENSITIVEDATAORIGIN)
    template.publicArea.parameters.eccDetail.symmetric.algorithm = TPM2_ALG_NULL
    template.publicArea.parameters.eccDetail.scheme.scheme = TPM2_ALG_NULL
    template.publicArea.parameters.eccDetail.curveID = TPM2_ECC_NIST_P256
    template.publicArea.parameters.eccDetail.kdf.scheme = TPM2_ALG_NULL
    return template
  }

  /// Returns the new object in the form that `load` takes, and its public area.
  func create(_ template: TPM2B_PUBLIC, holding sensitive: inout TPM2B_SENSITIVE_CREATE, session: ESYS_TR)
    throws(Refusal) -> (blob: [UInt8], area: TPMT_PUBLIC)
  {
    var template = template
    var pcrs = TPML_PCR_SELECTION()
    var privateArea: UnsafeMutablePointer<TPM2B_PRIVATE>?
    var publicArea: UnsafeMutablePointer<TPM2B_PUBLIC>?
    defer {
      Esys_Free(privateArea)
      Esys_Free(publicArea)
    }
    let code = Esys_Create(
      context, storageKey, session, none, none, &sensitive, &template, nil, &pcrs, &privateArea, &publicArea, nil, nil,
      nil)
    try check(code, tr("the TPM is busy, or would not make the key"))
    let blob =
      try marshal { Tss2_MU_TPM2B_PRIVATE_Marshal(privateArea, $0, $1, $2) }
      + marshal { Tss2_MU_TPM2B_PUBLIC_Marshal(publicArea, $0, $1, $2) }
    return (blob, publicArea?.pointee.publicArea ?? TPMT_PUBLIC())
  }

  func load(_ blob: [UInt8]) throws(Refusal) {
    var privateArea = TPM2B_PRIVATE()
    var publicArea = TPM2B_PUBLIC()
    var offset = 0
    let problem = tr("the TPM is busy, or would not load the key")
    try check(Tss2_MU_TPM2B_PRIVATE_Unmarshal(blob, blob.count, &offset, &privateArea), problem)
    try check(Tss2_MU_TPM2B_PUBLIC_Unmarshal(blob, blob.count, &offset, &publicArea), problem)
    let code = Esys_Load(context, storageKey, emptyPassword, none, none, &privateArea, &publicArea, &object)
    if Self.kind(of: code) == Self.badIntegrity { throw Refusal(.tpmCleared) }
    try check(code, problem)
  }

  func unload() {
    Esys_FlushContext(context, object)
    object = none
  }

  /// Releases the storage key. A TPM has room for only three loaded objects, so a request that waits for a finger
  /// should hold only its own key, and not the storage key as well.
  func closeStorageKey() {
    guard storageKey != none else { return }
    if storageKeyIsPersistent { Esys_TR_Close(context, &storageKey) } else { Esys_FlushContext(context, storageKey) }
    storageKey = none
    storageKeyIsPersistent = false
  }

  // MARK: Errors

  /// TPM2_RC_BAD_AUTH, TPM2_RC_HIERARCHY, TPM2_RC_HANDLE and TPM2_RC_INTEGRITY, whose macros Swift cannot import.
  static let badAuthorisation: TSS2_RC = 0xA2
  static let hierarchyIsOff: TSS2_RC = 0x85
  static let noSuchHandle: TSS2_RC = 0x8B
  private static let badIntegrity: TSS2_RC = 0x9F

  /// A response code without the bits that number the parameter or session at fault, for comparing with the codes
  /// above.
  static func kind(of code: TSS2_RC) -> TSS2_RC { code & 0x80 == 0 ? code : code & ~0xF40 }

  func check(_ code: TSS2_RC, _ problem: String) throws(Refusal) {
    if code != 0 { throw Refusal(.tpmFailure, problem + "; " + String(cString: Tss2_RC_Decode(code))) }
  }

  func marshal(_ write: (UnsafeMutablePointer<UInt8>, Int, UnsafeMutablePointer<Int>) -> TSS2_RC)
    throws(Refusal) -> [UInt8]
  {
    var bytes = [UInt8](repeating: 0, count: 8192)
    var length = 0
    try check(write(&bytes, 8192, &length), tr("the TPM's answer is too long"))
    return Array(bytes.prefix(length))
  }
}
