import WhorlCSystem
import WhorlCSystemd
import WhorlCore
import WhorlSystem
import WhorlWire

/// What /proc says of other processes.
package struct ProcFileSystem: ProcessTable {
  package init() {}

  package var daemonUID: UInt32 { geteuid() }

  /// For another user's process this takes CAP_SYS_PTRACE.
  package func executable(of pid: Int32) -> Executable { Executable(pid: pid, path: linkTarget("/proc/\(pid)/exe")) }

  /// In a mount namespace of its own, a user can put any file at any path. That file can also be on a file system of the
  /// user's that never answers, so this runs on another thread.
  package func isInstalledByRoot(_ executable: Executable) async -> Bool {
    await onOwnThread {
      var running = stat()
      var installed = stat()
      guard stat(executable.path, &installed) == 0, installed.st_uid == 0, installed.st_mode & 0o022 == 0,
        stat("/proc/\(executable.pid)/exe", &running) == 0
      else { return false }
      return running.st_dev == installed.st_dev && running.st_ino == installed.st_ino
    }
  }

  /// An open file of /proc stays with its process, and each read gives the present state.
  package func watch(_ pid: Int32) -> () -> ProcessState? {
    guard let file = try? Descriptor(open: "/proc/\(pid)/stat", O_RDONLY) else { return { nil } }
    return {
      var buffer = [UInt8](repeating: 0, count: 1024)
      let count = withExtendedLifetime(file) { pread(file.number, &buffer, 1024, 0) }
      return ProcessState(pid: pid, stat: buffer.prefix(max(count, 0)))
    }
  }

  package func processes(named names: [String]) async -> [NamedProcess] {
    // The kernel keeps the first 15 bytes of a name.
    let wanted = Dictionary(names.map { (Array($0.utf8.prefix(15)), $0) }) { first, _ in first }
    return await onOwnThread {
      Self.allProcesses().compactMap { pid -> NamedProcess? in
        guard let name = Self.name(of: pid).flatMap({ wanted[$0] }), let line = try? Files.read("/proc/\(pid)/stat"),
          ProcessState(pid: pid, stat: line[...])?.isZombie == false
        else { return nil }
        return NamedProcess(name: name, realUID: Self.realUID(of: pid), session: Self.session(of: pid))
      }
    }
  }

  package func servesNetwork(anyOf pids: [Int32]) async -> Bool {
    await onOwnThread { pids.contains(where: NetworkSockets.areServed) }
  }

  package func pamModules(loadedBy pid: Int32) async -> [String] {
    await onOwnThread {
      let lines = ((try? Files.read("/proc/\(pid)/maps", limit: 1 << 24)) ?? []).split(separator: 0x0A)
      let names = lines.compactMap { line in
        line.lastIndex(of: UInt8(ascii: "/")).map { line[($0 + 1)...].prefix { $0 != UInt8(ascii: " ") } }
      }
      return names.filter { $0.starts(with: "pam_".utf8) }.map { String(decoding: $0, as: UTF8.self) }
    }
  }

  package func realUID(of pid: Int32) -> UInt32? { Self.realUID(of: pid) }

  private nonisolated static func allProcesses() -> [Int32] {
    ((try? Files.list("/proc")) ?? []).compactMap { Int32($0) }
  }

  private nonisolated static func name(of pid: Int32) -> [UInt8]? {
    guard let file = try? Descriptor(open: "/proc/\(pid)/comm", O_RDONLY) else { return nil }
    var buffer = [UInt8](repeating: 0, count: 16)
    let count = withExtendedLifetime(file) { read(file.number, &buffer, 16) }
    return Array(buffer.prefix(max(count - 1, 0)))
  }

  private nonisolated static func session(of pid: Int32) -> String? {
    var name: UnsafeMutablePointer<CChar>?
    defer { free(name) }
    return sd_pid_get_session(pid, &name) >= 0 ? name.map { String(cString: $0) } : nil
  }

  /// The kernel escapes line breaks in the name above it, so no process can forge this line.
  private nonisolated static func realUID(of pid: Int32) -> UInt32? {
    let line = (try? Files.read("/proc/\(pid)/status"))?.lazy.split(separator: 0x0A).first {
      $0.starts(with: "Uid:\t".utf8)
    }
    return line.flatMap { UInt32(String(decoding: $0.dropFirst(5).prefix { $0 != 0x09 }, as: UTF8.self)) }
  }
}
