import WhorlCore
import WhorlFeatures
import WhorlStorage
import WhorlSystem
import WhorlWire

/// Moves everything in one vault into another, for a migration or for `whorl vault recover`. Every call blocks.
///
/// Source files are removed only when every copy is on the disk, and anything that has been copied already is
/// recognised. So a merge can be killed at any point and run again. It overwrites nothing: a secret or a key whose name
/// is taken gets another name.
struct VaultMerge {
  /// The most files that are held in memory before they are written.
  private static let batchSize = 100

  private let source: VaultContents
  private let target: VaultContents
  private let binder: DeviceBinder
  /// How many secrets, keys and passkeys have been moved.
  private(set) var count = 0
  /// The latest read error that made the merge leave a file in the source, if there was one.
  private(set) var leftOver: FileError?
  private var copiedItems: [(folder: ItemFolder, files: [String])] = []
  private var copiedPaths: [String] = []
  /// The files that cannot be decrypted, and where each would go.
  private var damaged: [(from: String, to: String)] = []

  init(from source: VaultContents, to target: VaultContents, binder: DeviceBinder) {
    self.source = source
    self.target = target
    self.binder = binder
  }

  /// Returns how many secrets the target would hold after the merge. Secrets that an interrupted run has copied already
  /// are counted only once.
  func countSecretsAfterwards() throws(Refusal) -> Int {
    try Self.refusing {
      let missing = try ItemFolder.files(in: source.secrets.path).count { file in
        let bytes = try? Files.read(source.secrets.path + "/" + file)
        guard let item = bytes.flatMap({ source.secrets.decode($0, of: file) }) else { return true }
        return try place(item, in: target.secrets, beside: []) != nil
      }
      return try ItemFolder.files(in: target.secrets.path).count + missing
    }
  }

  mutating func run() throws(Refusal) {
    try Self.refusing {
      try copySecrets(from: source.secrets, to: target.secrets)
      count = copiedItems.map(\.files.count).reduce(0, +)
      if let from = source.deleted, let to = target.deleted { try copySecrets(from: from, to: to) }
      for kind in KeyFolder.Kind.allCases { try copyKeys(kind) }
      try copyCodes()
      try moveDamagedFiles()
      for (folder, files) in copiedItems { try folder.remove(files: files) }
      try Files.remove(copiedPaths)
      if leftOver == nil { for path in source.parts.all { try Files.removeTree(path) } }
    }
  }

  private static func refusing<Value>(_ work: () throws -> Value) throws(Refusal) -> Value {
    do { return try work() } catch {
      throw (error as? FileError)?.refusal ?? error as? Refusal ?? Refusal(.storageFailure)
    }
  }

  /// Reads a source file. If that fails, records the error in `leftOver` and returns nil, and the file stays in place.
  private mutating func read(_ path: String) -> [UInt8]? {
    do { return try Files.read(path) } catch {
      leftOver = error
      return nil
    }
  }

  /// Moves the files that cannot be decrypted as they are, so that they stay listed as damaged. If no file of a
  /// migration could be decrypted, the machine's key probably belongs to another installation. In that case throws, and
  /// leaves the files in place until the right key is back.
  private func moveDamagedFiles() throws {
    let nothingOpened = copiedPaths.isEmpty && copiedItems.allSatisfy(\.files.isEmpty)
    if nothingOpened, !damaged.isEmpty, source.parts.formerOwner != nil {
      throw Refusal(.vaultKeyUnavailable, tr("the machine's key does not open what an earlier Whorl stored"))
    }
    for (from, to) in damaged where !Files.exists(to) { try Files.copyTree(from, to: to) }
    try Files.remove(damaged.map(\.from))
  }

  private static func name(_ name: String, forAttempt attempt: Int, atMost limit: Int) -> String {
    guard attempt > 0 else { return name }
    let suffix = attempt == 1 ? " (recovered)" : " (recovered \(attempt))"
    var start = name
    while start.utf8.count + suffix.utf8.count > limit { start.removeLast() }
    return start + suffix
  }

  // MARK: Secrets

  private mutating func copySecrets(from: ItemFolder, to: ItemFolder) throws {
    var copied: [String] = []
    var batch: [StoredItem] = []
    for file in try ItemFolder.files(in: from.path) {
      guard let bytes = read(from.path + "/" + file) else { continue }
      guard let item = from.decode(bytes, of: file) else {
        damaged.append((from.path + "/" + file, to.path + "/" + file))
        continue
      }
      copied.append(file)
      guard let placed = try place(item, in: to, beside: batch) else { continue }
      batch.append(try boundToDevice(placed))
      if batch.count == Self.batchSize { try to.save(exchange(&batch, with: [])) }
    }
    try to.save(batch)
    copiedItems.append((from, copied))
  }

  /// Returns the item under a name that is free in `folder`, or nil if the folder already holds a copy of the item.
  private func place(_ item: StoredItem, in folder: ItemFolder, beside unsaved: [StoredItem]) throws -> StoredItem? {
    var placed = item
    placed.info.sequence = StorageOrder.sequence(broughtIn: item.info.sequence)
    for attempt in 0... {
      placed.info.name.account = Self.name(item.info.name.account, forAttempt: attempt, atMost: Limits.itemNameBytes)
      let name = placed.info.name
      if folder.contains(name) {
        if let present = try? folder.item(name), Self.isCopy(present, of: item) { return nil }
      } else if !unsaved.contains(where: {
        $0.info.name.account == name.account && $0.info.name.identity == name.identity
      }) {
        break
      }
    }
    return placed
  }

  private static func isCopy(_ copy: StoredItem, of item: StoredItem) -> Bool {
    let (a, b) = (copy.info, item.info)
    guard (a.created, a.modified) == (b.created, b.modified), a.rule == b.rule,
      [b.sequence, StorageOrder.sequence(broughtIn: b.sequence)].contains(a.sequence)
    else {
      return false
    }
    // A copy that was bound to the TPM during a migration has another anchor and other bytes, so compare the values
    // only if the anchors are the same.
    return copy.anchor != item.anchor || (copy.value ?? SecretBytes()).elementsEqual(item.value ?? SecretBytes())
  }

  /// Binds a migrating secret to the TPM if it is marked as for this device only. Under the machine's key, such a
  /// secret had no binding of its own.
  private func boundToDevice(_ item: StoredItem) throws -> StoredItem {
    guard source.parts.formerOwner != nil, item.info.isBoundToDevice, let value = item.value,
      let (bound, anchor) = try binder.bind(value)
    else { return item }
    var item = item
    item.value = bound
    item.anchor = anchor
    return item
  }

  // MARK: Keys and codes

  private mutating func copyKeys(_ kind: KeyFolder.Kind) throws {
    let from = KeyFolder(kind, in: source.parts)
    let to = KeyFolder(kind, in: target.parts)
    var batch: [(path: String, bytes: [UInt8])] = []
    for file in try Files.list(from.path) {
      guard let bytes = read(from.path + "/" + file) else { continue }
      guard let (key, privatePart) = from.decode(bytes, with: source.cipher) else {
        damaged.append((from.path + "/" + file, to.path + "/" + file))
        continue
      }
      copiedPaths.append(from.path + "/" + file)
      count += 1
      guard var placed = place(key, in: to, beside: batch.map(\.path)) else { continue }
      if placed.info.place == .tpm, placed.anchor.isEmpty { placed.anchor = binder.anchorOfEarlierKeys() }
      batch.append(to.file(for: placed, privatePart: privatePart, with: target.cipher))
      if batch.count == Self.batchSize { try Files.write(exchange(&batch, with: []), under: to.path) }
    }
    try Files.write(batch, under: to.path)
  }

  /// Returns the key under a name that is free in `folder`, or nil if the folder already holds a copy of the key.
  private func place(_ key: StoredKey, in folder: KeyFolder, beside unsaved: [String]) -> StoredKey? {
    var placed = key
    placed.info.sequence = StorageOrder.sequence(broughtIn: key.info.sequence)
    for attempt in 0... {
      placed.info.name = Self.name(key.info.name, forAttempt: attempt, atMost: Limits.keyNameBytes)
      if let present = folder.key(inFile: KeyFolder.file(of: placed.info.name)) {
        if present.info.publicKey == key.info.publicKey { return nil }
      } else if !unsaved.contains(folder.path(of: placed.info.name)) {
        break
      }
    }
    return placed
  }

  /// Copies the record for one-time codes, unless the target has one. The target's was set up later, and a second
  /// set-up always replaces the first.
  private mutating func copyCodes() throws {
    guard let bytes = read(source.parts.codes) else { return }
    guard let record = source.codeRecord(in: bytes) else {
      return damaged.append((source.parts.codes, target.parts.codes))
    }
    copiedPaths.append(source.parts.codes)
    if !Files.exists(target.parts.codes) { try target.setCodeRecord(record) }
  }
}
