import WhorlCore
import WhorlFeatures
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The vaults in `STATE/vault`. Each has a random key, which is on the disk only wrapped under its user's password.
@Daemon package final class SealedVault: Vault {
  /// The most set-aside vaults that one user may have. Without a limit, a program could fill the disk with them if the
  /// account has no password.
  private static let mostSetAside = 20

  private let items: VaultItems
  package var secrets: any ItemStore { items }
  package let deletedSecrets: any ItemStore
  package let keys: any KeyStore
  package let passkeys: any KeyStore
  package let codes: any CodeStore
  private let vaults: OpenVaults
  /// Runs at most two Argon2id derivations at once, since each takes 64 MiB.
  private let derivations = Limiter(atOnce: 2)

  package init(state: String, tpm: TPMAccess) {
    vaults = OpenVaults(layout: VaultLayout(state: state), tpm: tpm)
    items = VaultItems(.secrets, in: vaults)
    deletedSecrets = VaultItems(.deleted, in: vaults)
    keys = VaultKeys(.keys, in: vaults)
    passkeys = VaultKeys(.passkeys, in: vaults)
    codes = VaultCodes(vaults: vaults)
  }

  private var layout: VaultLayout { vaults.layout }

  package func state(of user: String) -> VaultState {
    let hasUnmigrated = !layout.unmigrated(of: user).isEmpty
    var state = VaultState(.damaged)
    var wrapped: WrappedKey?
    switch layout.current(of: user) {
    case .damaged: break
    case .folder(let folder):
      wrapped = WrappedKey(in: folder)
      let hasOpenKey = vaults.key(of: folder, user: user) != nil
      if wrapped != nil { state.condition = hasOpenKey ? .open : .closed }
      state.keyIsOnlyInMemory = wrapped == nil && hasOpenKey && !folder.isEmpty
    case .none:
      wrapped = vaults.provisionalVault(of: user)?.wrapped
      state.condition = wrapped != nil ? .open : hasUnmigrated ? .closed : .notCreated
      state.isProvisional = wrapped != nil
    }
    state.credential = wrapped?.credential ?? .password
    state.stamp = wrapped?.stamp
    state.setAside = setAsideFolders(of: user).count
    state.problem = hasUnmigrated ? vaults.migrationProblems[user] : nil
    return state
  }

  package func open(with secret: SecretBytes, for user: String) async throws(Refusal) -> Bool {
    guard let folder = vaults.currentFolder(of: user) else {
      guard let wrapped = vaults.provisionalVault(of: user)?.wrapped else { return false }
      return try await derive { () throws(Refusal) in try wrapped.unwrap(with: secret) } != nil
    }
    return try await vaults.writers.inTurn(user) { () throws(Refusal) in
      guard let wrapped = WrappedKey(in: folder), let key = try await unwrap(wrapped, of: folder, with: secret) else {
        return false
      }
      vaults.keep(key, of: folder, user: user)
      // Repair the key files and run any migration. Ignore errors from both, since neither may keep the vault from
      // opening. The next request reports a migration's error.
      try? await inBackground { () throws(FileError) in try wrapped.write(to: folder) }
      _ = try? await vaults.writableContents(of: user)
      return true
    }
  }

  package func protect(with protection: VaultProtection, for user: String) async throws(Refusal) {
    try await vaults.writers.inTurn(user) { () throws(Refusal) in
      if case .none = layout.current(of: user) { return try await create(with: protection, for: user) }
      guard let folder = vaults.currentFolder(of: user), let key = vaults.key(of: folder, user: user) else {
        throw .vaultClosed
      }
      let wrapped = try await derive { () throws(Refusal) in try WrappedKey(key, under: protection) }
      try await inBackground { () throws(FileError) in try wrapped.write(to: folder) }
    }
  }

  package func close(for user: String) async { await vaults.writers.inTurn(user) { vaults.close(for: user) } }

  package func setAside(for user: String) async throws(Refusal) {
    try await vaults.writers.inTurn(user) { () throws(Refusal) in
      guard setAsideFolders(of: user).count < Self.mostSetAside else {
        throw Refusal(.badRequest, tr("%1 vaults have been set aside already", String(Self.mostSetAside)))
      }
      vaults.close(for: user)
      try await inBackground { [layout] () throws(FileError) in try layout.setCurrent(nil, of: user) }
    }
  }

  package func recover(with secret: SecretBytes, for user: String) async throws(Refusal) -> Int? {
    try await vaults.writers.inTurn(user) { () throws(Refusal) in
      let folders = setAsideFolders(of: user)
      guard folders.contains(where: { WrappedKey(in: $0) != nil }) else {
        throw Refusal(.vaultKeyUnavailable, tr("the set-aside vault's key file is missing or damaged"))
      }
      var count: Int?
      for folder in folders {
        guard let wrapped = WrappedKey(in: folder), let key = try await unwrap(wrapped, of: folder, with: secret) else {
          continue
        }
        let source = VaultContents(folder, cipher: Cipher(masterKey: key))
        let target = try await vaults.writableContents(of: user)
        defer { items.forgetCount(of: user) }
        let moved = try await onOwnThread { [binder = vaults.binder] () throws(Refusal) in
          try Self.move(source, in: folder, to: target, binder: binder)
        }
        count = (count ?? 0) + moved
      }
      return count
    }
  }

  private nonisolated static func move(
    _ source: VaultContents, in folder: VaultLayout.Folder, to target: VaultContents, binder: DeviceBinder
  ) throws(Refusal) -> Int {
    var merge = VaultMerge(from: source, to: target, binder: binder)
    // Refuse to go over the limit on secrets, because an export of such a vault could not be imported.
    guard try merge.countSecretsAfterwards() <= Limits.itemsPerUser else {
      throw Refusal(.tooManyItems, String(Limits.itemsPerUser))
    }
    try merge.run()
    if let leftOver = merge.leftOver { throw leftOver.refusal }
    do { try Files.removeTree(folder.path) } catch { throw error.refusal }
    return merge.count
  }

  private func create(with protection: VaultProtection, for user: String) async throws(Refusal) {
    let key = Cipher.randomKey()
    let wrapped = try await derive { () throws(Refusal) in try WrappedKey(key, under: protection) }
    vaults.setProvisionalVault(OpenVaults.Provisional(key: key, wrapped: wrapped), of: user)
    guard protection.credential == .passphrase || !layout.unmigrated(of: user).isEmpty else { return }
    do { _ = try await vaults.writableContents(of: user) } catch {
      // If the vault has reached the disk, only the migration has failed. Keep the vault, and let the next request
      // report that error.
      guard vaults.currentFolder(of: user) == nil else { return }
      vaults.close(for: user)
      throw error
    }
  }

  private func setAsideFolders(of user: String) -> [VaultLayout.Folder] {
    let current = vaults.currentFolder(of: user)
    return layout.folders(of: user).filter { $0.id != current?.id && !$0.isEmpty }
  }

  private func unwrap(_ wrapped: WrappedKey, of folder: VaultLayout.Folder, with secret: SecretBytes)
    async throws(Refusal) -> SecretBytes?
  {
    let key = try await derive { () throws(Refusal) in try wrapped.unwrap(with: secret) }
    return key.flatMap { folder.hasKey($0) ? $0 : nil }
  }

  private func derive<Value: Sendable>(_ work: @escaping @Sendable () throws(Refusal) -> Value) async throws(Refusal)
    -> Value
  {
    try await derivations.inTurn { () throws(Refusal) in try await onOwnThread(work) }
  }
}
