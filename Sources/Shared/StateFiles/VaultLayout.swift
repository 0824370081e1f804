import WhorlRecords
import WhorlSystem
import WhorlWire

/// Where the files under `STATE/vault` are. Nothing here needs a key, and every call blocks.
///
///     users/USER/current            names the vault that is in use; the user's other vaults have been set aside
///     users/USER/vault-ID/          one vault, named after its key, so that a restore never mixes two
///     passwords/USER                a kept login password
///
/// Whorl 0.1 and 0.2 kept all users' files under one key of the machine's. Those stay until their user's first
/// password:
///
///     key, key.copy                 the machine's key
///     items|keys|passkeys|codes/USER
///     users/USER/unmigrated-NAME/   the same four, after `whorl account move NAME USER`
package struct VaultLayout: Sendable {
  /// The files of one vault.
  package struct Parts: Sendable {
    package let items: String
    package let keys: String
    package let passkeys: String
    package let codes: String
    /// For files under the machine's key, the user name that they were encrypted for.
    package let formerOwner: String?

    package var all: [String] { [items, keys, passkeys, codes] }
    package var isEmpty: Bool { ![items, keys, passkeys].contains(where: Files.hasEntries) && !Files.exists(codes) }

    fileprivate init(formerOwner: String?, path: (_ kind: String) -> String) {
      items = path("items")
      keys = path("keys")
      passkeys = path("passkeys")
      codes = path("codes")
      // The files of `NAME:deleted` were written as NAME's, and only renamed.
      self.formerOwner = formerOwner.map { String(decoding: $0.utf8.prefix { $0 != UInt8(ascii: ":") }, as: UTF8.self) }
    }
  }

  /// One of a user's vaults.
  package struct Folder: Sendable {
    package let id: String
    package let path: String

    /// The wrapped key is stored twice, because the whole vault is lost without it.
    package var wrappedKeys: [String] { [path + "/key", path + "/key.copy"] }
    package var parts: Parts { Parts(formerOwner: nil) { path + "/" + $0 } }
    package var deleted: String { path + "/deleted" }
    package var isEmpty: Bool { parts.isEmpty && !Files.hasEntries(deleted) }
  }

  package enum Current: Sendable {
    case none, damaged
    case folder(Folder)
  }

  private static let vaultPrefix = "vault-"
  private static let unmigratedPrefix = "unmigrated-"

  private let root: String

  package init(state: String = "/var/lib/whorl") { root = state + "/vault" }

  package var keptPasswords: String { root + "/passwords" }
  package var machineKeys: [String] { [root + "/key", root + "/key.copy"] }
  private var users: String { root + "/users" }
  private var sharedFolders: [String] { Parts(formerOwner: nil) { root + "/" + $0 }.all }
  /// The folders that have an entry for each user, apart from the kept passwords.
  var foldersByName: [String] { sharedFolders + [users] }

  var usersWithVaults: [String] { (try? Files.list(users)) ?? [] }

  // MARK: A user's vaults

  package func folder(_ id: String, of user: String) -> Folder {
    Folder(id: id, path: "\(users)/\(user)/\(Self.vaultPrefix)\(id)")
  }

  /// The one in use, and those that have been set aside.
  package func folders(of user: String) -> [Folder] {
    entries(of: user, prefix: Self.vaultPrefix).map { folder($0, of: user) }
  }

  package func current(of user: String) -> Current {
    guard Files.exists(pointer(of: user)) else { return .none }
    guard let id = StateRecord(kind: "current-vault", at: pointer(of: user))?.bytes("id") else { return .damaged }
    return .folder(folder(id.hexadecimal, of: user))
  }

  package func setCurrent(_ folder: Folder?, of user: String) throws(FileError) {
    guard let folder else { return try Files.remove(pointer(of: user)) }
    try Files.write(StateRecord(kind: "current-vault", ["id": folder.id]).bytes, to: pointer(of: user))
  }

  package func hasData(of user: String) -> Bool { Files.hasEntries(users + "/" + user) || !shared(of: user).isEmpty }

  /// The vaults are copied as they are. What is under the machine's key keeps the name that it was encrypted for.
  func copy(from old: String, to new: String) throws(FileError) {
    try Files.copyTree(users + "/" + old, to: users + "/" + new)
    for (source, target) in zip(shared(of: old).all, moved(from: old, to: new).all) {
      try Files.copyTree(source, to: target)
    }
  }

  private func pointer(of user: String) -> String { "\(users)/\(user)/current" }

  private func entries(of user: String, prefix: String) -> [String] {
    let names = (try? Files.list(users + "/" + user)) ?? []
    return names.filter { $0.hasPrefix(prefix) }.map { String($0.dropFirst(prefix.count)) }
  }

  // MARK: What is under the machine's key

  package func unmigrated(of user: String) -> [Parts] {
    let all = [shared(of: user)] + entries(of: user, prefix: Self.unmigratedPrefix).map { moved(from: $0, to: user) }
    return all.filter { !$0.isEmpty }
  }

  /// Whether a kept password's file is one of 0.2's.
  package static func isUnderMachineKey(_ file: [UInt8]) -> Bool { file.starts(with: "whorl secret ".utf8) }

  /// Erases the machine's key once no file is encrypted under it. If listing the names or reading a kept password
  /// fails, the key stays.
  package func eraseMachineKeyIfUnneeded() throws(FileError) {
    guard machineKeys.contains(where: Files.exists) else { return }
    let names = try allNames()
    // `unmigrated` takes a folder that cannot be listed for an empty one, so make sure that each can be.
    for name in names { _ = try Files.list(users + "/" + name) }
    for name in names where !unmigrated(of: name).isEmpty { return }
    for name in try Files.list(keptPasswords) {
      if try Files.read(keptPasswords + "/" + name).map(Self.isUnderMachineKey) == true { return }
    }
    // An account may have been moved or set aside during the search.
    guard try allNames() == names else { return }
    for path in machineKeys { try Files.erase(path) }
  }

  private func allNames() throws(FileError) -> Set<String> {
    var names: Set<String> = []
    for folder in foldersByName { names.formUnion(try Files.list(folder)) }
    return names
  }

  private func shared(of user: String) -> Parts { Parts(formerOwner: user) { "\(root)/\($0)/\(user)" } }

  private func moved(from old: String, to new: String) -> Parts {
    Parts(formerOwner: old) { "\(users)/\(new)/\(Self.unmigratedPrefix)\(old)/\($0)" }
  }
}
