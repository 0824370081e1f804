import WhorlCGLib
import WhorlCSystem
import WhorlClient
import WhorlGLib
import WhorlSystem
import WhorlWire

/// How a window names the program behind a request.
package struct App: Equatable, Sendable {
  /// The app's own name where that can be trusted, and otherwise the path of its executable.
  package let name: String
  /// A name in the icon theme, or a file's path.
  package let icon: String

  package static let systemFolders = ["/usr/local/share/applications", "/usr/share/applications"]

  /// A name comes only from an entry in `folders` that root owns, or from a Flatpak's id.
  package init(behind purpose: Purpose, folders: [String] = systemFolders) {
    let path = withoutDeletedMark(purpose.program)
    if purpose.isFromUnknownProgram {
      name = tr("A passkey is asked for")
      icon = "web-browser-symbolic"
    } else if let id = purpose.flatpakID {
      let entry = Self.flatpakFolders.lazy.compactMap { Self.entry(ofFlatpak: id, in: $0) }.first
      name = (entry?.name ?? id).printable(limit: 60)
      icon = entry?.icon ?? Self.genericIcon
    } else {
      let entry = purpose.isInstalled ? Self.entry(for: path, in: folders) : nil
      name = entry?.name?.printable(limit: 60) ?? path.printable(limit: 300)
      icon = entry?.icon ?? Self.genericIcon
    }
  }

  private static let genericIcon = "utilities-terminal-symbolic"

  /// The user's installation comes first, as it does for `flatpak run`. The session's data folders name any further ones.
  private static var flatpakFolders: [String] {
    let usual = [String(glib: g_get_user_data_dir()), "/var/lib"].map { $0 + "/flatpak/exports/share" }
    let further = environmentValue("XDG_DATA_DIRS")?.split(separator: ":").filter { $0.hasSuffix("/exports/share") }
    return (usual + (further ?? []).map(String.init)).map { $0 + "/applications" }
  }

  /// An app may export `ID.Something.desktop` in place of `ID.desktop`. Such a name can also be another app's id, so
  /// Flatpak's mark in the entry has to agree.
  private static func entry(ofFlatpak id: String, in folder: String) -> DesktopEntry? {
    let others = ((try? Files.list(folder)) ?? []).filter { $0.hasPrefix(id + ".") && $0.hasSuffix(".desktop") }
    let entries = ([id + ".desktop"] + others.sorted()).lazy.compactMap { DesktopEntry(at: folder + "/" + $0) }
    return entries.first { $0.flatpakID == id }
  }

  private static func entry(for executable: String, in folders: [String]) -> DesktopEntry? {
    let paths = folders.flatMap { folder in ((try? Files.list(folder)) ?? []).map { folder + "/" + $0 } }
    // Look first at the entries that are named after the program. That is usually the end of the search.
    let fileName = executable.lastPathComponent.lowercased()
    func isLikely(_ path: String) -> Bool { path.lowercased().hasSuffix(fileName + ".desktop") }
    let candidates = paths.filter(isLikely) + paths.filter { !isLikely($0) && $0.hasSuffix(".desktop") }
    return candidates.lazy.filter(isRoots).compactMap(DesktopEntry.init).first { $0.launches(executable) }
  }

  private static func isRoots(_ path: String) -> Bool {
    var status = stat()
    return stat(path, &status) == 0 && status.st_uid == 0 && status.st_mode & 0o022 == 0
  }
}

/// A `.desktop` file, as GLib reads it.
private final class DesktopEntry {
  private static let group = "Desktop Entry"
  private let file = g_key_file_new()

  init?(at path: String) {
    guard g_key_file_load_from_file(file, path, GKeyFileFlags(rawValue: 0), nil) != 0 else { return nil }
  }

  deinit { g_key_file_free(file) }

  var name: String? { text("Name") }
  var icon: String? { text("Icon") }
  var flatpakID: String? { text("X-Flatpak") }

  /// Whether this is the entry of that very program. An interpreter must never get the name of one of its scripts, nor
  /// its own, so entries for a terminal and those that pass a file or a command do not count.
  func launches(_ executable: String) -> Bool {
    guard !isTrue("NoDisplay"), !isTrue("Hidden"), !isTrue("Terminal"), let program = command.first,
      command.dropFirst().allSatisfy({ $0.hasPrefix("%") || $0.hasPrefix("-") }),
      let path = Self.installedPath(of: program)
    else { return false }
    // Browsers and editors are started by a script that has the name of their executable.
    return path == executable || (path.lastPathComponent == executable.lastPathComponent && Self.isScript(path))
  }

  private var command: [String] {
    var words: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?
    var count: gint = 0
    guard g_shell_parse_argv(text("Exec") ?? "", &count, &words, nil) != 0 else { return [] }
    defer { g_strfreev(words) }
    return UnsafeBufferPointer(start: words, count: Int(count)).map { String(glib: $0) }
  }

  /// Ignores `PATH`, which the program that started the sheet has chosen.
  private static func installedPath(of program: String) -> String? {
    let places =
      program.hasPrefix("/") ? [program] : ["/usr/local/bin", "/usr/bin", "/usr/games"].map { $0 + "/" + program }
    return places.first(where: Files.exists).map(Files.realPath)
  }

  private static func isScript(_ path: String) -> Bool {
    (try? Files.read(path, limit: 1 << 18))?.starts(with: "#!".utf8) == true
  }

  private func isTrue(_ key: String) -> Bool { g_key_file_get_boolean(file, Self.group, key, nil) != 0 }

  private func text(_ key: String) -> String? {
    guard let value = g_key_file_get_locale_string(file, Self.group, key, nil, nil) else { return nil }
    defer { g_free(value) }
    return value.pointee == 0 ? nil : String(glib: value)
  }
}
