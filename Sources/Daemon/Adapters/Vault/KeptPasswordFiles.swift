import WhorlCore
import WhorlFeatures
import WhorlRecords
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The kept login passwords in `STATE/vault/passwords`. Each is encrypted under a key of its own, which is in the same
/// file and is sealed to the TPM if there is one. A file with no password records only that the user wants one kept.
@Daemon package final class KeptPasswordFiles: KeptPasswordStore {
  private static let kind = "kept-password"
  private static var tpmIsMissing: Refusal {
    Refusal(.tpmFailure, tr("it is missing or switched off. To keep the password without it, run whorl keyring enable"))
  }

  private let layout: VaultLayout
  private let tpm: TPMAccess
  /// One queue writes for all users, because their files share one folder.
  private let writer = BackgroundQueue()
  /// A cache of each user's key, with the record fields that store that key, since a TPM can take seconds to
  /// unseal one.
  private var keys: [String: (fields: [String: String], cipher: Cipher)] = [:]

  package init(state: String, tpm: TPMAccess) {
    layout = VaultLayout(state: state)
    self.tpm = tpm
  }

  package func isEnabled(for user: String) -> Bool { Files.exists(path(of: user)) }

  package func keptPassword(of user: String) async throws(Refusal) -> KeptPassword? {
    let bytes: [UInt8]?
    do { bytes = try Files.read(path(of: user)) } catch { throw error.refusal }
    guard let bytes else { return nil }
    do throws(Refusal) {
      if VaultLayout.isUnderMachineKey(bytes) { return try await migrate(bytes, of: user) }
      guard tpm.isPresent || !wasSealed(of: user) else { throw Self.tpmIsMissing }
      guard var record = StateRecord(kind: Self.kind, bytes: bytes), let sealed = record.bytes("password") else {
        return nil
      }
      record.fields["password"] = nil
      return try await cipher(in: record, of: user).flatMap { Self.open(sealed, of: user, with: $0) }
    } catch {
      // If the key is gone for good, report that no password is kept. The next one that is typed replaces the file.
      guard error.cause == .tpmCleared || error.cause == .vaultKeyUnavailable else { throw error }
      return nil
    }
  }

  package func save(_ kept: KeptPassword?, of user: String, allowingUnsealed: Bool) async throws(Refusal) {
    var record = StateRecord(kind: Self.kind)
    if let kept {
      // Do not reuse a key that is not sealed, since a TPM may have appeared.
      let (fields, cipher) = if let key = keys[user], key.fields["tpm"] != nil { key } else { try await makeKey() }
      // A TPM can be absent for one boot. That must not put the password on the disk unsealed.
      guard fields["tpm"] != nil || allowingUnsealed || !wasSealed(of: user) else { throw Self.tpmIsMissing }
      keys[user] = (fields, cipher)
      let file = SealedFile(description: kept.fileDescription, value: kept.password)
      record.fields = fields
      record.fields["password"] = file.bytes(at: Self.place(of: user), with: cipher).hexadecimal
    } else {
      keys[user] = nil
      if wasSealed(of: user) { record.fields["was-sealed"] = "yes" }
    }
    try await change { [bytes = record.bytes, path = path(of: user)] () throws(FileError) in
      try Files.write(bytes, to: path)
    }
  }

  package func remove(of user: String) async throws(Refusal) {
    keys[user] = nil
    try await change { [path = path(of: user)] () throws(FileError) in try Files.erase(path) }
  }

  private func change(_ work: @escaping @Sendable () throws(FileError) -> Void) async throws(Refusal) {
    try await writer.run { [layout] () throws(FileError) in
      try work()
      try? layout.eraseMachineKeyIfUnneeded()
    }
  }

  private func migrate(_ bytes: [UInt8], of user: String) async throws(Refusal) -> KeptPassword? {
    let machineKey = MachineKey(layout: layout, tpm: tpm)
    let cipher = try await onOwnThread { () throws(Refusal) in try machineKey.load() }
    let kept = Self.open(bytes, of: user, with: cipher)
    // Ignore a failure to save in the new format: the file then stays as it is, and the machine's key still opens it.
    try? await save(kept, of: user, allowingUnsealed: true)
    return kept
  }

  // MARK: Keys

  /// Makes a random key, and seals it to the TPM if there is one. Throws if a TPM is present but fails, so that the key
  /// does not silently end up unsealed in the file.
  private func makeKey() async throws(Refusal) -> (fields: [String: String], cipher: Cipher) {
    let key = Cipher.randomKey()
    let sealed = try await onOwnThread { [tpm] () throws(Refusal) in try tpm.seal(key) }
    let fields = sealed.map { ["tpm": $0.blob.hexadecimal, "anchor": $0.anchor.hexadecimal] }
    return (fields ?? ["plain": key.hexadecimal], Cipher(masterKey: key))
  }

  private func cipher(in record: StateRecord, of user: String) async throws(Refusal) -> Cipher? {
    if let known = keys[user], known.fields == record.fields { return known.cipher }
    var key = record.bytes("plain").map { SecretBytes($0) }
    if let blob = record.bytes("tpm"), let anchor = record.bytes("anchor") {
      key = try await onOwnThread { [tpm] () throws(Refusal) in try tpm.unseal(blob, anchor: anchor) }
    }
    guard let key, key.count == Cipher.keySize else { return nil }
    keys[user] = (record.fields, Cipher(masterKey: key))
    return keys[user]?.cipher
  }

  // MARK: Files

  private static func open(_ bytes: [UInt8], of user: String, with cipher: Cipher) -> KeptPassword? {
    guard let file = SealedFile(opening: bytes, at: place(of: user), with: cipher), let password = file.value,
      !password.isEmpty
    else { return nil }
    return try? KeptPassword(fileDescription: file.description, password: password)
  }

  /// True if the user's latest password was sealed to a TPM. One under the machine's key may have been.
  private func wasSealed(of user: String) -> Bool {
    guard let bytes = try? Files.read(path(of: user)) else { return false }
    let record = StateRecord(kind: Self.kind, bytes: bytes)
    return VaultLayout.isUnderMachineKey(bytes) || record?["tpm"] != nil || record?["was-sealed"] != nil
  }

  private static func place(of user: String) -> String { "passwords/" + user }
  private func path(of user: String) -> String { layout.keptPasswords + "/" + user }
}
