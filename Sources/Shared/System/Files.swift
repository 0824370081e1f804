import WhorlCSystem
import WhorlWire

package struct FileError: Error, Sendable {
  package let path: String
  package let errno: Errno

  package init(path: String, errno: Errno) {
    self.path = path
    self.errno = errno
  }

  package var text: String { "\(path): \(errno.text)" }
  package var refusal: Refusal { Refusal(.storageFailure, text) }
}

package enum Files {
  private static let draftName = ".whorl-draft"

  /// Returns nil if there is no such file. Never blocks on a pipe that stands in the file's place.
  package static func read(_ path: String, limit: Int = 1 << 20) throws(FileError) -> [UInt8]? {
    do {
      return try Descriptor(open: path, O_RDONLY | O_NONBLOCK).readAll(limit: limit)
    } catch {
      if error.code == ENOENT { return nil }
      throw FileError(path: path, errno: error)
    }
  }

  /// A file's text, or nil if it is absent or unreadable. Use it where the two mean the same, as in /proc.
  package static func text(_ path: String) -> String? { (try? read(path)).map { String(decoding: $0, as: UTF8.self) } }

  /// The names in a folder, sorted, without hidden ones. Empty if there is no such folder. With a `limit`, only the
  /// first entries that the system returns are read.
  package static func list(_ path: String, atMost limit: Int = .max) throws(FileError) -> [String] {
    guard let folder = opendir(path) else {
      let error = Errno.last
      if error.code == ENOENT || error.code == ENOTDIR { return [] }
      throw FileError(path: path, errno: error)
    }
    defer { closedir(folder) }
    var names: [String] = []
    while names.count < limit, let entry = readdir(folder) {
      // Read the name in place. readdir's entry is only as long as its name, so copying all of `d_name` would read past
      // it.
      guard let start = entry.pointer(to: \.d_name) else { continue }
      let name = String(cString: UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self))
      if name.utf8.first != UInt8(ascii: ".") { names.append(name) }
    }
    return names.sorted()
  }

  /// True if a folder holds anything that `list` would name. It stops at the first entry. Also true for a folder that
  /// cannot be read, which may hold something.
  package static func hasEntries(_ path: String) -> Bool {
    guard let folder = opendir(path) else { return ![ENOENT, ENOTDIR].contains(Errno.last.code) }
    defer { closedir(folder) }
    while let entry = readdir(folder) { if entry.pointee.d_name.0 != CChar(UInt8(ascii: ".")) { return true } }
    return false
  }

  package static func isFolder(_ path: String) -> Bool {
    var status = stat()
    return lstat(path, &status) == 0 && Int32(status.st_mode) & S_IFMT == S_IFDIR
  }

  /// True only for a regular file. False for a symbolic link, because `write` would replace the link and not its
  /// target.
  package static func isRegularFile(_ path: String) -> Bool {
    var status = stat()
    return lstat(path, &status) == 0 && Int32(status.st_mode) & S_IFMT == S_IFREG
  }

  package static func exists(_ path: String) -> Bool { access(path, F_OK) == 0 }

  /// The path with its links followed. A path that leads to nothing is returned as it is.
  package static func realPath(_ path: String) -> String {
    guard let resolved = realpath(path, nil) else { return path }
    defer { free(resolved) }
    return String(cString: resolved)
  }

  /// Makes a new folder in /tmp that only this user can enter. The caller removes it.
  package static func makeTemporaryFolder() throws(FileError) -> String {
    let path = "/tmp/whorl." + randomBytes(8).hexadecimal
    try attempt(path) { () throws(Errno) in try Errno.check { mkdir(path, 0o700) } }
    return path
  }

  /// The permission bits.
  package static func mode(_ path: String) -> mode_t? {
    var status = stat()
    return stat(path, &status) == 0 ? status.st_mode & 0o7777 : nil
  }

  /// Replaces a file as a whole: after a crash or a power cut it has the old bytes or the new ones. Only one thread at
  /// a time may write in a folder, because all writes there share one temporary file.
  package static func write(_ bytes: [UInt8], to path: String, mode: mode_t = 0o600, synced: Bool = true)
    throws(FileError)
  {
    let draft = path.parentFolder + "/" + draftName
    try makeFolder(path.parentFolder, synced: synced)
    try attempt(path) { () throws(Errno) in
      do throws(Errno) {
        let file = try Descriptor(open: draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode: 0o600)
        try Descriptor.write(bytes, to: file.number)
        try Errno.check { fchmod(file.number, mode) }
        if synced { try Errno.check { fsync(file.number) } }
        try Errno.check { rename(draft, path) }
      } catch {
        unlink(draft)
        throw error
      }
    }
    if synced { try syncFolder(of: path) }
  }

  /// Replaces many files under one folder, each as a whole, and waits for the disk twice in all.
  package static func write(_ files: [(path: String, bytes: [UInt8])], under folder: String) throws(FileError) {
    guard files.count > 1 else {
      for file in files { try write(file.bytes, to: file.path) }
      return
    }
    let drafts = folder + "/" + draftName + "s"
    try makeFolder(drafts)
    defer { try? removeTree(drafts) }
    for (index, file) in files.enumerated() {
      try makeFolder(file.path.parentFolder, synced: false)
      try write(file.bytes, to: "\(drafts)/\(index)", synced: false)
    }
    try attempt(folder) { () throws(Errno) in
      let disk = try Descriptor(open: folder, O_RDONLY | O_DIRECTORY)
      try Errno.check { whorl_syncfs(disk.number) }
      for (index, file) in files.enumerated() { try Errno.check { rename("\(drafts)/\(index)", file.path) } }
      try Errno.check { whorl_syncfs(disk.number) }
    }
  }

  /// Removes a file. A file that is already absent is not an error.
  package static func remove(_ path: String) throws(FileError) {
    guard unlink(path) != 0 else { return try syncFolder(of: path) }
    let error = Errno.last
    if error.code != ENOENT { throw FileError(path: path, errno: error) }
  }

  /// Removes many files, and waits for the disk once for each folder.
  package static func remove(_ paths: [String]) throws(FileError) {
    for path in paths where unlink(path) != 0 {
      let error = Errno.last
      if error.code != ENOENT { throw FileError(path: path, errno: error) }
    }
    for path in Dictionary(grouping: paths, by: \.parentFolder).values.compactMap(\.first)
    where exists(path.parentFolder) {
      try syncFolder(of: path)
    }
  }

  /// Overwrites a small file before removing it, so that most file systems leave no copy in their free blocks. A file
  /// with a second name, as in a backup made of hard links, is only unlinked.
  package static func erase(_ path: String) throws(FileError) {
    var status = stat()
    if lstat(path, &status) == 0, status.st_nlink == 1, isRegularFile(path) {
      try attempt(path) { () throws(Errno) in
        let file = try Descriptor(open: path, O_WRONLY | O_NOFOLLOW)
        try Descriptor.write([UInt8](repeating: 0, count: min(Int(status.st_size), 1 << 20)), to: file.number)
        try Errno.check { fsync(file.number) }
      }
    }
    try remove(path)
  }

  /// Removes a file, or a folder with all that it holds.
  package static func removeTree(_ path: String) throws(FileError) {
    guard isFolder(path) else { return try remove(path) }
    for name in try list(path) + [draftName, draftName + "s"] {
      let entry = path + "/" + name
      if isFolder(entry) { try removeTree(entry) } else { unlink(entry) }
    }
    try attempt(path) { () throws(Errno) in try Errno.check { rmdir(path) } }
    try syncFolder(of: path)
  }

  /// Copies a file, or a folder with all that it holds. Copying what is not there does nothing.
  package static func copyTree(_ path: String, to copy: String, synced: Bool = true) throws(FileError) {
    if isFolder(path) {
      for name in try list(path) { try copyTree(path + "/" + name, to: copy + "/" + name, synced: synced) }
    } else if let bytes = try read(path) {
      try write(bytes, to: copy, synced: synced)
    }
  }

  /// Renames within one folder. Renaming what is not there does nothing.
  package static func move(_ path: String, to newPath: String) throws(FileError) {
    guard exists(path) else { return }
    try attempt(path) { () throws(Errno) in try Errno.check { rename(path, newPath) } }
    try syncFolder(of: newPath)
  }

  package static func removeFolderIfEmpty(_ path: String) { rmdir(path) }

  package static func makeFolder(_ path: String, mode: mode_t = 0o700, synced: Bool = true) throws(FileError) {
    if exists(path) { return }
    if path.parentFolder != path { try makeFolder(path.parentFolder, mode: mode, synced: synced) }
    try attempt(path) { () throws(Errno) in
      // Accept EEXIST, because another thread may have made the folder meanwhile.
      if mkdir(path, mode) != 0, Errno.last.code != EEXIST { throw Errno.last }
      try Errno.check { chmod(path, mode) }
    }
    if synced { try syncFolder(of: path) }
  }

  private static func syncFolder(of path: String) throws(FileError) {
    try attempt(path) { () throws(Errno) in
      let folder = try Descriptor(open: path.parentFolder, O_RDONLY | O_DIRECTORY)
      try Errno.check { fsync(folder.number) }
    }
  }

  private static func attempt(_ path: String, _ body: () throws(Errno) -> Void) throws(FileError) {
    do { try body() } catch { throw FileError(path: path, errno: error) }
  }
}

extension String {
  package var parentFolder: String {
    guard let slash = utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
    return slash == utf8.startIndex ? "/" : String(decoding: utf8[..<slash], as: UTF8.self)
  }

  package var lastPathComponent: String {
    String(decoding: utf8.split(separator: UInt8(ascii: "/")).last ?? utf8[...], as: UTF8.self)
  }
}

package let executablePath = withoutDeletedMark(linkTarget("/proc/self/exe") ?? "")

/// Removes the " (deleted)" that the kernel adds to the path of a running program once an upgrade has replaced its
/// file. The process still counts as that program.
package func withoutDeletedMark(_ path: String) -> String {
  let mark = " (deleted)"
  return path.hasSuffix(mark) && !Files.exists(path) ? String(path.dropLast(mark.count)) : path
}

extension Purpose {
  package var programName: String { withoutDeletedMark(program).lastPathComponent.printable(limit: 64) }
}
