import WhorlCSystem
import WhorlInspector
import WhorlSystem
import WhorlWire

extension InspectionRequest {
  /// Reads the answer from /proc. Every inspection but `.executable` can block, because a user can keep their process's
  /// files on a file system that never answers.
  func answer() -> InspectionAnswer {
    var answer = InspectionAnswer(number: number)
    switch inspection {
    case .executable(let pid): answer.names = linkTarget("/proc/\(pid)/exe").map { [$0] } ?? []
    case .runsFileOfRoot(let pid, let path): answer.isYes = runsFileOfRoot(pid, at: path)
    case .servesNetwork(let pids): answer.isYes = pids.contains(where: NetworkSockets.isServer)
    case .namesDisplay(let pid): answer.isYes = environment(of: pid).namesDisplay
    case .wasStartedOverSSH(let pid): answer.isYes = environment(of: pid).value(of: "SSH_CONNECTION") != nil
    case .pamModules(let pid): answer.names = pamModules(loadedBy: pid)
    case .flatpakID(let pid):
      guard let ids = try? flatpakIDs(of: pid) else { break }
      answer.names = ids
      answer.isYes = true
    }
    return answer
  }
}

private func environment(of pid: Int32) -> [String] {
  ((try? Files.read("/proc/\(pid)/environ")) ?? []).split(separator: 0).map { String(decoding: $0, as: UTF8.self) }
}

/// The id of the process's Flatpak, or an empty list if it is in none. Throws if that cannot be told.
private func flatpakIDs(of pid: Int32) throws(Errno) -> [String] {
  // Open the root first. For a process that is exiting, the whole path would give ENOENT too.
  let root = try Descriptor(open: "/proc/\(pid)/root", O_RDONLY | O_DIRECTORY)
  defer { withExtendedLifetime(root) {} }
  let file: Descriptor
  do {
    // Follow no link, because the process's owner can make the file, and could point it at one that only root may read.
    file = try Descriptor(open: "/proc/self/fd/\(root.number)/.flatpak-info", O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
  } catch {
    guard error.code == ENOENT else { throw error }
    return []
  }
  guard let id = FlatpakInfo.appID(in: try file.readAll(limit: 1 << 20)) else { throw Errno(EINVAL) }
  return [id]
}

/// Whether the process runs the file at `path`, and only root can change that file. It compares inodes, because a user
/// with a mount namespace of their own can put any file at any path.
private func runsFileOfRoot(_ pid: Int32, at path: String) -> Bool {
  var running = stat()
  var installed = stat()
  guard stat(path, &installed) == 0, installed.st_uid == 0, installed.st_mode & 0o022 == 0,
    stat("/proc/\(pid)/exe", &running) == 0
  else { return false }
  return running.st_dev == installed.st_dev && running.st_ino == installed.st_ino
}

/// The file names of the PAM modules that the process has mapped. The list is empty if they would not fit in one
/// answer, which no ordinary PAM host's do.
private func pamModules(loadedBy pid: Int32) -> [String] {
  let lines = ((try? Files.read("/proc/\(pid)/maps", limit: 1 << 24)) ?? []).split(separator: 0x0A)
  let fileNames = lines.compactMap { line in
    line.lastIndex(of: UInt8(ascii: "/")).map { line[($0 + 1)...].prefix { $0 != UInt8(ascii: " ") } }
  }
  let modules = Set(fileNames.filter { $0.starts(with: "pam_".utf8) }.map { String(decoding: $0, as: UTF8.self) })
  return modules.map { $0.utf8.count + 4 }.reduce(0, +) <= Limits.batchBytes ? modules.sorted() : []
}
