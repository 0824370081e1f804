import WhorlCore
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// Knows which vaults are open, and hands out their contents. It looks at the disk each time, so a vault that is moved or
/// restored under the running daemon is never written with the key of another.
@Daemon final class OpenVaults {
  /// A new vault that is not written to the disk until something is stored in it. Most users never store anything, and
  /// a wrapped key on the disk would only give a thief one more way to test guesses at their password.
  struct Provisional {
    let key: SecretBytes
    let wrapped: WrappedKey
  }

  let layout: VaultLayout
  let binder: DeviceBinder
  /// Makes the changes to one user's files run one at a time.
  let writers = Limiter()
  private let machineKey: MachineKey
  private var provisional: [String: Provisional] = [:]
  /// The keys of open vaults that the kernel's keyring could not take, as where the kernel has none. These vaults close
  /// when the daemon exits.
  private var keysInMemory: [String: (id: String, key: SecretBytes)] = [:]
  /// For each user whose files are still under the machine's key, why the migration failed. It is tried again when the
  /// vault is next opened.
  private(set) var migrationProblems: [String: Refusal] = [:]

  init(layout: VaultLayout, tpm: TPMAccess) {
    self.layout = layout
    binder = DeviceBinder(tpm: tpm)
    machineKey = MachineKey(layout: layout, tpm: tpm)
  }

  // MARK: Keys

  func currentFolder(of user: String) -> VaultLayout.Folder? {
    if case .folder(let folder) = layout.current(of: user) { folder } else { nil }
  }

  func key(of folder: VaultLayout.Folder, user: String) -> SecretBytes? {
    if let (id, key) = keysInMemory[user], id == folder.id { return key }
    return KernelKeyring.key(of: folder, user: user).flatMap { folder.hasKey($0) ? $0 : nil }
  }

  func keep(_ key: SecretBytes, of folder: VaultLayout.Folder, user: String) {
    provisional[user] = nil
    migrationProblems[user] = nil
    keysInMemory[user] = KernelKeyring.add(key, of: folder, user: user) ? nil : (folder.id, key)
  }

  func close(for user: String) {
    provisional[user] = nil
    keysInMemory[user] = nil
    KernelKeyring.removeKeys(of: user, in: layout)
  }

  func provisionalVault(of user: String) -> Provisional? { provisional[user] }
  func setProvisionalVault(_ vault: Provisional, of user: String) { provisional[user] = vault }

  // MARK: Contents

  /// The paths of all the user's data, in the current vault and in unmigrated files, for work that needs no key.
  func allParts(of user: String) -> [VaultLayout.Parts] {
    [currentFolder(of: user)?.parts].compactMap { $0 } + layout.unmigrated(of: user)
  }

  /// Returns the contents of the user's open vault, after migrating anything that an earlier release stored.
  func contents(of user: String) async throws(Refusal) -> VaultContents {
    if migrationProblems[user] == nil, !layout.unmigrated(of: user).isEmpty {
      return try await writers.inTurn(user) { () throws(Refusal) in try await writableContents(of: user) }
    }
    return try openContents(of: user)
  }

  func change<Value: Sendable>(
    of user: String, _ work: @escaping @Sendable (VaultContents) throws(FileError) -> Value
  ) async throws(Refusal) -> Value {
    try await writers.inTurn(user) { () throws(Refusal) in
      let contents = try await writableContents(of: user)
      return try await inBackground { () throws(FileError) in try work(contents) }
    }
  }

  /// Returns the contents of the user's open vault, after writing a provisional vault to the disk and migrating earlier
  /// files. Call this only inside `writers.inTurn(user)`.
  func writableContents(of user: String) async throws(Refusal) -> VaultContents {
    if case .none = layout.current(of: user), let vault = provisional[user] { try await write(vault, of: user) }
    let contents = try openContents(of: user)
    if migrationProblems[user] == nil { try await migrate(into: contents, of: user) }
    return contents
  }

  private func openContents(of user: String) throws(Refusal) -> VaultContents {
    guard let folder = currentFolder(of: user), let key = key(of: folder, user: user) else { throw .vaultClosed }
    // Treat a vault whose key files are missing as closed: anything stored in it would be lost at the next boot.
    guard folder.wrappedKeys.contains(where: Files.exists) else { throw .vaultClosed }
    return VaultContents(folder, cipher: Cipher(masterKey: key))
  }

  private func write(_ vault: Provisional, of user: String) async throws(Refusal) {
    let folder = layout.folder(Cipher(masterKey: vault.key).id, of: user)
    try await inBackground { [layout] () throws(FileError) in
      // Remove empty vault folders, which an earlier, interrupted attempt may have left behind.
      for other in layout.folders(of: user) where other.isEmpty { try Files.removeTree(other.path) }
      try vault.wrapped.write(to: folder)
      try layout.setCurrent(folder, of: user)
    }
    keep(vault.key, of: folder, user: user)
  }

  /// Moves the user's files from under the machine's key into the vault. A temporary fault, such as a busy TPM, fails
  /// the request. A lasting fault is only recorded in `migrationProblems`, so that the user can still use the vault.
  private func migrate(into contents: VaultContents, of user: String) async throws(Refusal) {
    let sources = layout.unmigrated(of: user)
    guard !sources.isEmpty else { return }
    do {
      migrationProblems[user] = try await onOwnThread { [machineKey, binder, layout] () throws(Refusal) -> Refusal? in
        let cipher = try machineKey.load()
        var problem: Refusal?
        for parts in sources {
          var merge = VaultMerge(
            from: VaultContents(unmigrated: parts, machineKey: cipher), to: contents, binder: binder)
          try merge.run()
          problem = problem ?? merge.leftOver?.refusal
          Files.removeFolderIfEmpty(parts.items.parentFolder)
        }
        try? layout.eraseMachineKeyIfUnneeded()
        return problem
      }
    } catch {
      guard error.cause == .tpmCleared || error.cause == .vaultKeyUnavailable else { throw error }
      migrationProblems[user] = error
    }
  }
}

extension VaultLayout.Folder {
  /// True if `key` is this vault's key. The folder is named after an id that is derived from the key.
  func hasKey(_ key: SecretBytes) -> Bool { key.count == Cipher.keySize && Cipher(masterKey: key).id == id }
}
