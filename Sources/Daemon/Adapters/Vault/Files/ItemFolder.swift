import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// A folder of secrets, each in a `SealedFile` named `HASH`. An item with a variant is in `HASH.d/HASH`, beside the
/// others of its service and account. Every call blocks.
struct ItemFolder: Sendable {
  /// The placeholder service for items so damaged that even their names cannot be read. They are listed under this
  /// service with the file's name as their account, and can be deleted by that name.
  static let unreadableService = "(damaged)"
  private static let variantsSuffix = ".d"

  let path: String
  /// The folder's path within the vault. Each file's encryption is bound to this path followed by the file's name.
  let place: String
  let cipher: Cipher

  // MARK: Listing, which needs no key

  /// Returns the names of all item files in `path`, sorted, including the variants' files in `HASH.d` subfolders.
  static func files(in path: String) throws(FileError) -> [String] {
    try Files.list(path).map { entry throws(FileError) in try files(of: entry, in: path) }.flatMap { $0 }
  }

  private static func files(of entry: String, in path: String) throws(FileError) -> [String] {
    entry.hasSuffix(variantsSuffix) ? try Files.list(path + "/" + entry).map { entry + "/" + $0 } : [entry]
  }

  // MARK: Reading

  /// The files of all items with this service and account.
  func files(sharing name: ItemName) throws(FileError) -> [String] {
    let plain = plainFile(of: name)
    return try (Files.exists(path + "/" + plain) ? [plain] : []) + Self.files(of: plain + Self.variantsSuffix, in: path)
  }

  func contains(_ name: ItemName) -> Bool { Files.exists(path + "/" + file(of: name)) }

  func item(_ name: ItemName) throws(Refusal) -> StoredItem? {
    let file = file(of: name)
    let bytes: [UInt8]?
    do { bytes = try Files.read(path + "/" + file) } catch {
      // A read error may be temporary, so report it as it is. Call the item damaged only if it was asked for by its
      // placeholder name.
      throw name.service == Self.unreadableService ? Refusal(.itemDamaged, name.text) : error.refusal
    }
    guard let bytes else { return nil }
    guard let item = decode(bytes, of: file) else { throw Refusal(.itemDamaged, name.text) }
    return item
  }

  func decode(_ bytes: [UInt8], of file: String) -> StoredItem? {
    SealedFile(opening: bytes, at: place + "/" + file, with: cipher).flatMap {
      try? StoredItem(fileDescription: $0.description, value: $0.value)
    }
  }

  /// Reads items from the start of `files` until the page fills one protocol message.
  func page(of files: ArraySlice<String>, withValues: Bool) -> Page<StoredItem> {
    var page = Page<StoredItem>()
    var size = 0
    for file in files {
      guard var item = listedItem(in: file) else { continue }
      if !withValues { item.value = item.value.map { _ in SecretBytes() } }
      page.entries.append(item)
      size += WholeItem(item.info, value: item.value ?? SecretBytes()).size
      if size > Limits.batchBytes { return Page(page.entries, next: file) }
    }
    return page
  }

  /// Returns the item in `file`, or a placeholder if the file is damaged or unreadable. Returns nil if the file has
  /// been removed since the folder was listed.
  private func listedItem(in file: String) -> StoredItem? {
    if let item = (try? Files.read(path + "/" + file)).flatMap({ decode($0, of: file) }) { return item }
    guard Files.exists(path + "/" + file) else { return nil }
    let name = ItemName(service: Self.unreadableService, account: file, variant: "")
    return StoredItem(info: ItemInfo(name: name, rule: .unrestricted), value: nil)
  }

  // MARK: Writing

  func save(_ items: [StoredItem]) throws(FileError) {
    let files = items.map { item in
      let file = file(of: item.info.name)
      let sealed = SealedFile(description: item.fileDescription, value: item.value)
      return (path + "/" + file, sealed.bytes(at: place + "/" + file, with: cipher))
    }
    try Files.write(files, under: path)
  }

  func remove(files: [String]) throws(FileError) {
    let paths = files.map { path + "/" + $0 }
    try Files.remove(paths)
    for folder in paths.map(\.parentFolder) where folder != path { Files.removeFolderIfEmpty(folder) }
  }

  // MARK: Names

  func file(of name: ItemName) -> String {
    if name.service == Self.unreadableService, Self.isFileName(name.account) { return name.account }
    guard let variant = name.variant, !variant.isEmpty else { return plainFile(of: name) }
    let fullName = WireWriter().put(name.service).put(name.account).put(variant).bytes
    return plainFile(of: name) + Self.variantsSuffix + "/" + cipher.fileName(for: fullName)
  }

  private func plainFile(of name: ItemName) -> String {
    cipher.fileName(for: WireWriter().put(name.service).put(name.account).bytes)
  }

  /// True if `text` has the form `HASH` or `HASH.d/HASH`. Such a name cannot lead out of the folder.
  private static func isFileName(_ text: String) -> Bool {
    let parts = text.split(separator: "/", omittingEmptySubsequences: false)
    guard let file = parts.last, parts.count <= 2, parts.dropLast().allSatisfy({ $0.hasSuffix(variantsSuffix) }) else {
      return false
    }
    let hashes = parts.dropLast().map { $0.dropLast(variantsSuffix.count) } + [file]
    return hashes.allSatisfy { !$0.isEmpty && $0.allSatisfy(\.isHexDigit) }
  }
}
