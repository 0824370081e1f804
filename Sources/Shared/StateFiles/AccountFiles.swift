import WhorlRecords
import WhorlSystem
import WhorlWire

/// All the files that go by a user's name, and `STATE/accounts/NAME`, which says whose they are. Every call blocks.
///
/// The userdel hook uses this without the daemon, which may not be running.
package struct AccountFiles: Sendable {
  private let prints: String
  private let state: String
  private let vault: VaultLayout

  package init(prints: String = "/var/lib/fprint", state: String = "/var/lib/whorl") {
    self.prints = prints
    self.state = state
    vault = VaultLayout(state: state)
  }

  private var unencryptedFolders: [String] {
    [prints] + ["enrolment", "lockout", "usual-finger", "history", "uses"].map { state + "/" + $0 }
  }
  private var recordFolder: String { state + "/accounts" }

  package func record(of name: String) -> OwnerRecord? {
    do {
      return try Files.read(recordFolder + "/" + name, limit: 4096).map { OwnerRecord(bytes: $0) }
    } catch {
      return Files.exists(recordFolder) ? .damaged : nil
    }
  }

  package func save(_ record: OwnerRecord, of name: String) throws(FileError) {
    try Files.write(record.bytes, to: recordFolder + "/" + name)
  }

  package func hasData(_ name: String) -> Bool {
    Files.hasEntries(prints + "/" + name) || vault.hasData(of: name)
  }

  package func names() throws(FileError) -> [String] {
    var names: Set<String> = []
    for folder in [prints, recordFolder] + vault.foldersByName { names.formUnion(try Files.list(folder)) }
    return names.sorted()
  }

  package func copyData(from old: String, to new: String) throws(FileError) {
    for folder in unencryptedFolders { try Files.copyTree(folder + "/" + old, to: folder + "/" + new) }
    try vault.copy(from: old, to: new)
  }

  package func removeAll(of name: String) throws(FileError) {
    for folder in unencryptedFolders + vault.foldersByName + [vault.keptPasswords, recordFolder] {
      try Files.removeTree(folder + "/" + name)
    }
    try vault.eraseMachineKeyIfUnneeded()
  }

  /// Renames a deleted account's files to `NAME:deleted`, which no account can be called. Returns that name; nil if
  /// there was nothing to keep. A kept login password is erased, and never moved or set aside.
  package func setAside(_ name: String) throws(FileError) -> String? {
    KernelKeyring.removeKeys(of: name, in: vault)
    try Files.remove(vault.keptPasswords + "/" + name)
    try finishSettingAside()
    guard hasData(name) else {
      try removeAll(of: name)
      return nil
    }
    var asideName = name + ":deleted"
    var number = 1
    while record(of: asideName) != nil || hasData(asideName) {
      number += 1
      asideName = "\(name):deleted-\(number)"
    }
    let uid: UInt32? = if case .owned(let uid) = record(of: name) { uid } else { nil }
    // From this write on, no account can use the files, wherever the renaming stops.
    try save(.deleted(uid: uid, asideName: asideName), of: name)
    try finishSettingAside()
    return asideName
  }

  /// Completes each `setAside` that was interrupted. Every step can be repeated.
  package func finishSettingAside() throws(FileError) {
    for name in try Files.list(recordFolder) {
      guard let record = record(of: name), case .deleted(_, let asideName) = record, asideName != name else { continue }
      for folder in unencryptedFolders + vault.foldersByName + [recordFolder] {
        try Files.move(folder + "/" + name, to: folder + "/" + asideName)
      }
    }
  }
}

extension OwnerRecord {
  package init(bytes: [UInt8]) {
    let record = StateRecord(kind: "account", bytes: bytes)
    let uid = record?["uid"].flatMap { UInt32($0) }
    if let asideName = record?["set-aside-as"] {
      self = asideName.isEmpty || asideName.contains("/") ? .damaged : .deleted(uid: uid, asideName: asideName)
    } else if let source = record?["incoming-from"] {
      self = .incoming(from: source)
    } else if let target = record?["copied-to"] {
      self = .copied(to: target)
    } else {
      self = uid.map { .owned(uid: $0) } ?? .damaged
    }
  }

  package var bytes: [UInt8] {
    var record = StateRecord(kind: "account")
    switch self {
    case .owned(let uid): record.fields["uid"] = String(uid)
    case .deleted(let uid, let asideName):
      record.fields["uid"] = uid.map { String($0) }
      record.fields["set-aside-as"] = asideName
    case .incoming(let source): record.fields["incoming-from"] = source
    case .copied(let target): record.fields["copied-to"] = target
    case .damaged: break
    }
    return record.bytes
  }
}
