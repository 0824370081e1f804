import WhorlCore
import WhorlFeatures
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The secrets in each user's vault, or the deleted versions.
@Daemon final class VaultItems: ItemStore {
  enum Kind: Sendable { case secrets, deleted }

  private let kind: Kind
  private let vaults: OpenVaults
  private let listings = FolderListings()
  /// For each folder's path, an upper bound on the number of items in it. Counting the files before each addition would
  /// make storing n secrets take n² steps.
  private var counts: [String: Int] = [:]
  /// For each folder's path, an upper bound on its items' `sequence`, kept for the same reason.
  private var highestSequences: [String: Int64] = [:]

  init(_ kind: Kind, in vaults: OpenVaults) {
    self.kind = kind
    self.vaults = vaults
  }

  func isEmpty(for user: String) -> Bool {
    // If the record of the current vault is damaged, the contents are unknown, so do not report them as empty.
    if case .damaged = vaults.layout.current(of: user) { return false }
    return !paths(of: user).contains(where: Files.hasEntries)
  }

  func count(of user: String) async throws(Refusal) -> Int {
    let paths = paths(of: user)
    return try await inBackground { () throws(FileError) in
      try paths.map { path throws(FileError) in try ItemFolder.files(in: path).count }.reduce(0, +)
    }
  }

  func contains(_ name: ItemName, of user: String) async throws(Refusal) -> Bool {
    try await folder(of: user)?.contains(name) ?? false
  }

  func item(_ name: ItemName, of user: String) async throws(Refusal) -> StoredItem? {
    try await folder(of: user)?.item(name)
  }

  func save(_ items: [StoredItem], of user: String) async throws(Refusal) {
    guard !items.contains(where: { $0.info.name.service == ItemFolder.unreadableService }) else {
      throw Refusal(.badRequest, tr("that service name is reserved"))
    }
    guard !items.isEmpty else { return }
    if let path = paths(of: user).first {
      counts[path]? += items.count
      highestSequences[path] = highestSequences[path].map { items.map(\.info.sequence).reduce($0, max) }
    }
    try await vaults.change(of: user) { [kind] contents throws(FileError) in try contents.folder(kind)?.save(items) }
  }

  func remove(_ names: [ItemName], of user: String) async throws(Refusal) {
    guard !names.isEmpty else { return }
    try await vaults.change(of: user) { [kind] contents throws(FileError) in
      if let folder = contents.folder(kind) { try folder.remove(files: names.map(folder.file)) }
    }
  }

  func hasRoom(for newItems: Int, of user: String) async throws(Refusal) -> Bool {
    guard newItems > 0, let path = try await folder(of: user)?.path else { return newItems <= Limits.itemsPerUser }
    if let atMost = counts[path], atMost + newItems <= Limits.itemsPerUser { return true }
    let count = try await inBackground { () throws(FileError) in try ItemFolder.files(in: path).count }
    counts[path] = count
    return count + newItems <= Limits.itemsPerUser
  }

  func highestSequence(of user: String) async throws(Refusal) -> Int64 {
    guard let path = try await folder(of: user)?.path else { return 0 }
    if let known = highestSequences[path] { return known }
    var highest: Int64 = 0
    try await forEachItem(of: user) { highest = max(highest, $0.info.sequence) }
    highestSequences[path] = highest
    return highest
  }

  /// Call this after items have been added to the user's folder by any other way than `save`.
  func forgetCount(of user: String) {
    for path in paths(of: user) {
      counts[path] = nil
      highestSequences[path] = nil
    }
  }

  func page(after cursor: String, of user: String, holding content: PageContent) async throws(Refusal) -> Page<
    StoredItem
  > {
    guard let folder = try await folder(of: user) else { return Page() }
    if case .descriptions(let name?) = content {
      let files: [String]
      do { files = try folder.files(sharing: name).filter { $0 > cursor } } catch { throw error.refusal }
      return files.isEmpty ? Page() : await onOwnThread { folder.page(of: files[...], withValues: false) }
    }
    let files = try await listings.files(after: cursor, of: user) { () throws(FileError) in
      try ItemFolder.files(in: folder.path)
    }
    let withValues = if case .wholeItems = content { true } else { false }
    let page = await onOwnThread { folder.page(of: files, withValues: withValues) }
    if page.next == nil { listings.forget(user) }
    return page
  }

  private func paths(of user: String) -> [String] {
    switch kind {
    case .secrets: vaults.allParts(of: user).map(\.items)
    case .deleted: [vaults.currentFolder(of: user)?.deleted].compactMap { $0 }
    }
  }

  /// Returns the user's folder of items, or nil if the vault is closed and has none.
  private func folder(of user: String) async throws(Refusal) -> ItemFolder? {
    do { return try await vaults.contents(of: user).folder(kind) } catch {
      // Look only now, because even the first entry of a large folder is slow to read.
      guard isEmpty(for: user) else { throw error }
      return nil
    }
  }
}

extension VaultContents {
  fileprivate func folder(_ kind: VaultItems.Kind) -> ItemFolder? { kind == .secrets ? secrets : deleted }
}
