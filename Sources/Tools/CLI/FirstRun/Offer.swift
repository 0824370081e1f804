import WhorlCSystem
import WhorlSystem
import WhorlWire

/// One thing that `whorl setup` offers.
protocol Offer {
  var title: String { get }
  /// Yes only where nothing that the user has set up would change, and nothing becomes less safe.
  var isDefault: Bool { get }
  /// What is left to do. Empty if it has been done, or does not apply here.
  var changes: [Change] { get }
  /// What to tell the user once it has been done.
  var afterwards: String { get }
  /// What would take it back. Empty if there is nothing of it.
  var undoing: [Change] { get }
  /// What setup cannot safely do here, each with the way to do it by hand.
  var leftToUser: [String] { get }
}

extension Offer {
  var leftToUser: [String] { [] }
}

struct Change {
  let text: String
  let make: () throws -> Void

  init(_ text: String, make: @escaping () throws -> Void) {
    self.text = text
    self.make = make
  }
}

/// Where the package keeps the files that a user's own configuration refers to. Each reference is made so that nothing
/// breaks when the package has been removed.
let sharedFolder = executablePath.parentFolder.parentFolder + "/share/whorl"

/// The user's own files.
struct Home {
  let path: String
  let configFolder: String

  init() throws {
    guard let path = environmentValue("HOME"), Files.isFolder(Files.realPath(path)) else {
      throw Failure(tr("HOME does not name a folder."))
    }
    self.path = path
    configFolder = environmentValue("XDG_CONFIG_HOME") ?? path + "/.config"
  }

  /// The path with `~` for the home folder.
  func short(_ file: String) -> String { file.hasPrefix(path + "/") ? "~" + file.dropFirst(path.count) : file }
}

/// A text file of the user's. An edit keeps every other byte, the file's mode, and a link that leads to it.
struct EditedFile {
  private static let byteOrderMark = Array("\u{FEFF}".utf8)

  let path: String

  /// The lines, without their line feeds. Nil if the file is absent or cannot be read.
  var lines: [[UInt8]]? {
    (try? Files.read(path)).map(Self.lines)
  }

  private static func lines(in bytes: [UInt8]) -> [[UInt8]] {
    bytes.dropFirst(bytes.starts(with: byteOrderMark) ? byteOrderMark.count : 0)
      .split(separator: 0x0A, omittingEmptySubsequences: false).map(Array.init)
  }

  func edit(_ change: ([[UInt8]]) -> [[UInt8]]) throws {
    let bytes = try Files.read(path) ?? []
    let mark = bytes.starts(with: Self.byteOrderMark) ? Self.byteOrderMark : []
    let old = Self.lines(in: bytes)
    let target = Files.realPath(path)
    guard linkTarget(target) == nil else { throw Failure(tr("%1 is a link that leads nowhere.", path)) }
    guard !Files.exists(target) || access(target, W_OK) == 0 else { throw Failure(tr("%1 is read-only.", path)) }
    try Files.write(mark + Array(change(old).joined(separator: [0x0A])), to: target, mode: Files.mode(target) ?? 0o644)
  }
}
