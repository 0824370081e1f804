import WhorlCSystem
import WhorlCTSS
import WhorlSystem
import WhorlWire

/// Finds the storage key under which Whorl's objects are made. There are three candidates:
///
/// 1. The one at 0x81000001, which Windows and systemd also use. It needs no owner password.
/// 2. The owner hierarchy's standard one. Whorl stores it at that handle if that is vacant.
/// 3. The same in the endorsement hierarchy, for a TPM that has an owner password and no stored key.
///
/// Only the empty password is ever tried, on hierarchies and on keys that have `noDA`. A failure there does not count
/// towards the TPM's lockout.
extension TPM {
  private static let standardHandle: TPM2_HANDLE = 0x8100_0001

  /// Opens a storage key. Returns its anchor, which identifies the key in later requests, and a saved form of the key.
  /// The saved form avoids deriving the key again, which can take a real chip seconds. Only this TPM can load that
  /// form, and only until it is restarted or cleared.
  func openStorageKey(_ parent: TPMParent, saved: [UInt8]) throws(Refusal) -> (anchor: [UInt8], saved: [UInt8]) {
    if let anchor = restore(saved) { return (anchor, saved) }
    let anchor: [UInt8]? =
      switch parent {
      case .forNewObjects: try openForNewObjects()
      case .ownersPrimary: try openEarlierReleasesKey()
      case .named(let anchor): try open(named: anchor) ? anchor : nil
      }
    guard let anchor else { throw Refusal(.tpmCleared) }
    return (anchor, try save(anchor: anchor))
  }

  private func openForNewObjects() throws(Refusal) -> [UInt8]? {
    if try openPersistent() { return try storageKeyName() }
    if try openOwnersPrimary() { return try storageKeyName() }
    guard try derive(in: ESYS_TR(ESYS_TR_RH_ENDORSEMENT)) else { return nil }
    // The endorsement hierarchy's key keeps its name after the TPM has been cleared, though it then loads none of its
    // old objects. So add a sealed object to the anchor: a failure to load it shows that the TPM was cleared.
    return try storageKeyName() + seal(SecretBytes([0]))
  }

  /// Opens the owner hierarchy's key, which Whorl 0.1 and 0.2 used. If an owner password has been set since, that key
  /// cannot be derived, so try the key at the standard handle, which may be the same one.
  private func openEarlierReleasesKey() throws(Refusal) -> [UInt8]? {
    if try openOwnersPrimary() { return try storageKeyName() }
    return try openPersistent() ? try storageKeyName() : nil
  }

  private func open(named anchor: [UInt8]) throws(Refusal) -> Bool {
    func keepIfNamed() throws(Refusal) -> Bool {
      if try anchor.starts(with: storageKeyName()) { return true }
      closeStorageKey()
      return false
    }
    if try openPersistent(), try keepIfNamed() { return true }
    if try derive(in: ESYS_TR(ESYS_TR_RH_OWNER)), try keepIfNamed() { return true }
    guard try derive(in: ESYS_TR(ESYS_TR_RH_ENDORSEMENT)), try keepIfNamed() else { return false }
    try load(Array(anchor.dropFirst(storageKeyName().count)))
    unload()
    return true
  }

  // MARK: The candidates

  /// Opens the key that is stored at the standard handle. Returns false if the handle is vacant, or holds a key that
  /// lacks an attribute that Whorl needs, such as `noDA`.
  private func openPersistent() throws(Refusal) -> Bool {
    let code = Esys_TR_FromTPMPublic(context, Self.standardHandle, none, none, none, &storageKey)
    guard code == 0 else {
      storageKey = none
      if ![Self.noSuchHandle, Self.hierarchyIsOff].contains(Self.kind(of: code)) {
        try check(code, tr("the TPM is busy"))
      }
      return false
    }
    storageKeyIsPersistent = true
    var area: UnsafeMutablePointer<TPM2B_PUBLIC>?
    defer { Esys_Free(area) }
    try check(Esys_ReadPublic(context, storageKey, none, none, none, &area, nil, nil), tr("the TPM is busy"))
    let needed =
      TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_DECRYPT | TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_USERWITHAUTH | TPMA_OBJECT_NODA
    if let attributes = area?.pointee.publicArea.objectAttributes, attributes & needed == needed { return true }
    closeStorageKey()
    return false
  }

  private func openOwnersPrimary() throws(Refusal) -> Bool {
    let owner = ESYS_TR(ESYS_TR_RH_OWNER)
    guard try derive(in: owner) else { return false }
    // Store the key at the standard handle, so that it goes on working if an owner password is set later. This fails
    // harmlessly if the handle is taken.
    var stored = none
    if Esys_EvictControl(context, owner, storageKey, emptyPassword, none, none, Self.standardHandle, &stored) == 0 {
      Esys_TR_Close(context, &stored)
    }
    return true
  }

  /// Derives the standard storage key in a hierarchy. Returns false if the hierarchy has a password, or is switched
  /// off.
  private func derive(in hierarchy: ESYS_TR) throws(Refusal) -> Bool {
    var template = Self.keyTemplate(TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_DECRYPT)
    template.publicArea.parameters.eccDetail.symmetric = .init(
      algorithm: TPM2_ALG_AES, keyBits: .init(aes: 128), mode: .init(aes: TPM2_ALG_CFB))
    var sensitive = TPM2B_SENSITIVE_CREATE()
    var pcrs = TPML_PCR_SELECTION()
    let code = Esys_CreatePrimary(
      context, hierarchy, emptyPassword, none, none, &sensitive, &template, nil, &pcrs, &storageKey, nil, nil, nil, nil)
    if code != 0 { storageKey = none }
    if [Self.badAuthorisation, Self.hierarchyIsOff].contains(Self.kind(of: code)) { return false }
    try check(code, tr("the TPM is busy, or refuses its storage key"))
    return true
  }

  /// The storage key's TPM name, which is the hash of its public part.
  private func storageKeyName() throws(Refusal) -> [UInt8] {
    var name: UnsafeMutablePointer<TPM2B_NAME>?
    defer { Esys_Free(name) }
    try check(Esys_TR_GetName(context, storageKey, &name), tr("the TPM is busy"))
    return try marshal { Tss2_MU_TPM2B_NAME_Marshal(name, $0, $1, $2) }
  }

  // MARK: The saved form

  private func save(anchor: [UInt8]) throws(Refusal) -> [UInt8] {
    var state: UnsafeMutablePointer<TPMS_CONTEXT>?
    defer { Esys_Free(state) }
    guard !storageKeyIsPersistent, Esys_ContextSave(context, storageKey, &state) == 0 else { return [] }
    return Array(WireWriter().put(anchor).put(try marshal { Tss2_MU_TPMS_CONTEXT_Marshal(state, $0, $1, $2) }).bytes)
  }

  /// Loads the storage key from its saved form, and returns its anchor. Returns nil if the TPM does not accept that
  /// form.
  private func restore(_ saved: [UInt8]) -> [UInt8]? {
    var reader = WireReader(SecretBytes(saved))
    var state = TPMS_CONTEXT()
    var offset = 0
    guard let anchor = try? [UInt8](from: &reader), let bytes = try? [UInt8](from: &reader),
      Tss2_MU_TPMS_CONTEXT_Unmarshal(bytes, bytes.count, &offset, &state) == 0,
      Esys_ContextLoad(context, &state, &storageKey) == 0
    else {
      storageKey = none
      return nil
    }
    return anchor
  }
}
