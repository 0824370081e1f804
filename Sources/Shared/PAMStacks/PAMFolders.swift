import WhorlSystem
import WhorlWire

/// The files that libpam reads: those of a machine, or those that it would have after some edits.
package struct PAMFolders: Sendable {
  package static let system = PAMFolders(
    paths: ["/etc/pam.d", "/usr/lib/pam.d", "/usr/etc/pam.d"], isDebian: Files.exists("/etc/debian_version"))
  /// A machine with no PAM files.
  package static let none = PAMFolders(paths: [], isDebian: false)

  /// The endings of names that are not services: backups, and the files that openSUSE generates and links to.
  private static let otherSuffixes = [
    "~", ".pam-old", ".dpkg-old", ".dpkg-dist", ".rpmnew", ".rpmsave", ".pacnew", ".pam-config-backup", "-pc",
  ]

  /// The folders, in the order in which libpam searches them.
  private var paths: [String]
  private let includePaths: [String]
  /// True for Debian's libpam, which knows `@include`, and looks for an included file in the first folder only.
  let isDebian: Bool
  /// Edited files, keyed by their real paths. They are read in place of what is on disk.
  private var proposed: [String: [UInt8]] = [:]

  package init(paths: [String], isDebian: Bool) {
    self.paths = paths
    self.isDebian = isDebian
    includePaths = isDebian ? Array(paths.prefix(1)) : paths
  }

  /// The system's folders, with `folder` searched first. This serves a daemon that was started with a PAM folder of its
  /// own, for a trial.
  package init(preferring folder: String) {
    self = .system
    paths.insert(folder, at: 0)
  }

  /// The folders as they would be with these files written.
  package func replacing(_ files: [PAMFile]) -> PAMFolders {
    var changed = self
    for file in files { changed.proposed[Files.realPath(file.path)] = file.bytes }
    return changed
  }

  /// The names of the services, and of the files that they share.
  package var services: [String] {
    let names = Set(paths.flatMap { (try? Files.list($0)) ?? [] })
    return names.filter { name in !Self.otherSuffixes.contains(where: name.hasSuffix) }.sorted()
  }

  package func hasService(_ name: String) -> Bool {
    Self.isServiceName(name) && paths.contains { Files.exists($0 + "/" + name) }
  }

  /// True if `name` is plausible as the name of a file in /etc/pam.d. No such name can lead out of the folder.
  package static func isServiceName(_ name: String) -> Bool {
    name.first.map { $0 != "." } == true && name.allSatisfy { $0.isLetter || $0.isNumber || "-_.+@".contains($0) }
  }

  package func file(of service: String) throws(FileError) -> PAMFile? {
    Self.isServiceName(service) ? try firstFile(named: service, in: paths) : nil
  }

  package func file(at path: String) throws(FileError) -> PAMFile? {
    if !proposed.isEmpty, let bytes = proposed[Files.realPath(path)] { return PAMFile(bytes, at: path) }
    return try Files.read(path).map { PAMFile($0, at: path) }
  }

  func includedFile(_ name: String) throws(FileError) -> PAMFile? {
    name.hasPrefix("/") ? try file(at: name) : try firstFile(named: name, in: includePaths)
  }

  private func firstFile(named name: String, in folders: [String]) throws(FileError) -> PAMFile? {
    for folder in folders { if let file = try file(at: folder + "/" + name) { return file } }
    return nil
  }
}
