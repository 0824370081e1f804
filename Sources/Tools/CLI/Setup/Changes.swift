import WhorlCSystem
import WhorlRecords
import WhorlSystem
import WhorlWire

/// What `whorl enable` has changed, with each file's bytes before and after, so that `whorl disable` can undo it
/// exactly.
struct Changes {
  static let path = "/var/lib/whorl/enabled"
  private static let absent = "absent"
  private var record = StateRecord(kind: "enabled")

  init() {}

  /// Reads the record. Returns nil if Whorl has not been enabled, or if the record is damaged.
  static func load() -> Changes? {
    guard let record = StateRecord(kind: "enabled", at: path, limit: 1 << 24) else { return nil }
    var changes = Changes()
    changes.record = record
    return changes
  }

  /// True if the record cannot be read, or has been deleted while Whorl is on.
  static var isDamaged: Bool {
    load() == nil && (Files.exists(path) || (try? Files.read(Switch.activationFile)) == Switch.activation)
  }

  func save() throws { try Files.write(record.bytes, to: Self.path) }

  subscript(fact: String) -> Bool {
    get { record["fact:" + fact] != nil }
    set { record.fields["fact:" + fact] = newValue ? "yes" : nil }
  }

  /// Records the files' present bytes. Call this before changing them: the record reaches the disk first, so a change
  /// that is cut short can still be undone.
  mutating func remember(_ files: [String]) throws {
    for file in files where record["before:" + file] == nil {
      record.fields["before:" + file] = try Self.snapshot(file)
    }
    try save()
  }

  mutating func forget(_ file: String) {
    record.fields["before:" + file] = nil
    record.fields["after:" + file] = nil
  }

  /// The PAM files that `DirectSetup` has edited.
  var editedFiles: [String] {
    let prefix = "fact:edited:"
    return record.fields.keys.filter { $0.hasPrefix(prefix) }.map { String($0.dropFirst(prefix.count)) }.sorted()
  }

  mutating func noteResult(_ files: [String]) throws {
    for file in files { record.fields["after:" + file] = try Self.snapshot(file) }
    try save()
  }

  /// True if the file's original state is recorded, and nobody has edited the file since Whorl did.
  func canRestore(_ file: String) -> Bool {
    record["before:" + file] != nil && (record["after:" + file].map { $0 == (try? Self.snapshot(file)) } ?? true)
  }

  /// True if Whorl made the file, and nobody has edited it since.
  func isOwn(_ file: String) -> Bool { record["before:" + file] == Self.absent && canRestore(file) }

  /// The file's bytes before Whorl changed it.
  func original(of file: String) -> [UInt8]? { record.bytes("before:" + file) }

  func restore(_ file: String) throws {
    guard let before = record["before:" + file], try before != Self.snapshot(file) else { return }
    guard let bytes = original(of: file) else { return try Files.remove(file) }
    try Self.write(bytes, to: file)
  }

  /// Writes a file and keeps its mode. If `file` is a symbolic link, this writes to the link's target.
  static func write(_ bytes: [UInt8], to file: String) throws {
    try Files.makeFolder(file.parentFolder, mode: 0o755)
    try Files.write(bytes, to: Files.realPath(file), mode: Files.mode(file) ?? 0o644)
  }

  private static func snapshot(_ file: String) throws -> String { try Files.read(file)?.hexadecimal ?? absent }
}
