import Foundation
import Rig
import WhorlSystem
import WhorlWire

/// A laptop that was stopped in the middle of running: its disk, its memory and the prints on its sensor. Resuming one
/// takes seconds, where booting and installing take a minute.
struct SavedLaptop {
  /// Where make-disk has put the laptop's disk and kernel.
  static let system = environmentValue("WHORL_TEST_LAPTOP") ?? ""
  static let package = environmentValue("WHORL_TEST_PACKAGE") ?? ""

  let folder: String
  private let name: String

  /// A saved laptop serves until the code that prepares it changes, or, with `hasWhorl`, the package does.
  init(_ name: String, hasWhorl: Bool) throws {
    let rig = #filePath.parentFolder
    let inputs = ["EmulatedLaptop", "Steps"].map { "\(rig)/\($0).swift" } + (hasWhorl ? [Self.package] : [])
    let digest = Subprocess.run(["sh", "-c", "cat \"$@\" | sha256sum", "sh"] + inputs).output.prefix(12)
    self.name = name
    folder = "\(Self.system)/saved/\(name).\(digest)"
  }

  var disk: String { folder + "/disk" }
  var memory: String { folder + "/memory" }

  var templates: [Template] {
    get throws {
      try JSONDecoder().decode([Template].self, from: Data(contentsOf: URL(filePath: folder + "/templates")))
    }
  }

  /// Runs `make` unless the laptop has been saved. Of several tests that need it at once, one makes it and the others wait.
  func makeIfMissing(_ make: () throws -> Void) throws {
    try Files.makeFolder(folder.parentFolder)
    let lock = try Descriptor(open: folder.parentFolder + "/lock-" + name, O_CREAT | O_RDWR, mode: 0o600)
    flock(lock.number, LOCK_EX)
    try withExtendedLifetime(lock) { if !Files.exists(folder) { try make() } }
  }

  /// Takes the files `disk` and `memory` from `source`, and deletes the outdated laptops of this name.
  func take(from source: String, templates: [Template]) throws {
    let all = folder.parentFolder
    for outdated in try Files.list(all) where outdated.hasPrefix(name + ".") && all + "/" + outdated != folder {
      try Files.removeTree(all + "/" + outdated)
    }
    let draft = all + "/draft-" + randomBytes(6).hexadecimal
    defer { try? Files.removeTree(draft) }
    try Files.write(Array(try JSONEncoder().encode(templates)), to: draft + "/templates")
    for file in ["/disk", "/memory"] { try FileManager.default.moveItem(atPath: source + file, toPath: draft + file) }
    try FileManager.default.moveItem(atPath: draft, toPath: folder)
  }
}
