import WhorlCore
import WhorlFeatures
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The signing keys in each user's vault, or the passkeys. Those that await their migration are listed too.
@Daemon final class VaultKeys: KeyStore {
  private let kind: KeyFolder.Kind
  private let vaults: OpenVaults
  private let listings = FolderListings()

  init(_ kind: KeyFolder.Kind, in vaults: OpenVaults) {
    self.kind = kind
    self.vaults = vaults
  }

  func count(of user: String) async throws(Refusal) -> Int {
    try await inBackground { [folders = folders(of: user)] () throws(FileError) in try folders.files().count }
  }

  func key(named name: String, of user: String) -> StoredKey? {
    folders(of: user).key(inFile: KeyFolder.file(of: name))
  }

  func keys(of user: String, prefix: String) async throws(Refusal) -> [StoredKey] {
    let start = KeyFolder.file(of: prefix)
    return try await inBackground { [folders = folders(of: user)] () throws(FileError) in
      try folders.files().filter { $0.hasPrefix(start) }.compactMap(folders.key)
    }
  }

  func page(after cursor: String, of user: String) async throws(Refusal) -> Page<StoredKey> {
    let folders = folders(of: user)
    let files = try await listings.files(after: cursor, of: user) { () throws(FileError) in try folders.files() }
    let page = await onOwnThread {
      var keys: [StoredKey] = []
      var size = 0
      for file in files {
        guard let key = folders.key(inFile: file) else { continue }
        keys.append(key)
        size += key.info.attributes.count + key.info.program.utf8.count + 300
        if size > 3 * Limits.batchBytes { return Page(keys, next: file) }
      }
      return Page(keys)
    }
    if page.next == nil { listings.forget(user) }
    return page
  }

  func privatePart(of key: StoredKey, user: String) async throws(Refusal) -> SecretBytes {
    let contents = try await vaults.contents(of: user)
    let folder = KeyFolder(kind, in: contents.parts)
    // Read the anchor again: a migration may have given the key one since the caller looked the key up.
    var key = key
    if key.anchor.isEmpty { key.anchor = folder.key(inFile: KeyFolder.file(of: key.info.name))?.anchor ?? [] }
    if let privatePart = folder.privatePart(of: key, with: contents.cipher) { return privatePart }
    let isUnmigrated = !Files.exists(folder.path(of: key.info.name))
    throw (isUnmigrated ? vaults.migrationProblems[user] : nil) ?? Refusal(.keyDamaged, key.info.name)
  }

  func save(_ key: StoredKey, privatePart: SecretBytes, of user: String) async throws(Refusal) {
    try await vaults.change(of: user) { [kind] contents throws(FileError) in
      let file = KeyFolder(kind, in: contents.parts).file(for: key, privatePart: privatePart, with: contents.cipher)
      try Files.write(file.bytes, to: file.path)
    }
  }

  func remove(_ name: String, of user: String) async throws(Refusal) {
    try await vaults.writers.inTurn(user) { () throws(Refusal) in
      // Remove only the key that listings show. An unmigrated key of the same name may still be waiting for its TPM.
      guard let path = folders(of: user).map({ $0.path(of: name) }).first(where: Files.exists) else { return }
      try await inBackground { [layout = vaults.layout] () throws(FileError) in
        try Files.remove(path)
        try? layout.eraseMachineKeyIfUnneeded()
      }
    }
  }

  private func folders(of user: String) -> [KeyFolder] { vaults.allParts(of: user).map { KeyFolder(kind, in: $0) } }
}

extension [KeyFolder] {
  /// Returns the file names in all these folders, sorted. That is also the order of the keys' names.
  fileprivate func files() throws(FileError) -> [String] {
    let lists = try map { folder throws(FileError) in try Files.list(folder.path) }
    return count == 1 ? lists.flatMap { $0 } : Set(lists.joined()).sorted()
  }

  fileprivate func key(inFile file: String) -> StoredKey? { lazy.compactMap { $0.key(inFile: file) }.first }
}
