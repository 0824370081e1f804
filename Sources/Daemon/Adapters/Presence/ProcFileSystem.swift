import WhorlCSystem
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
    await onOwnThread { ProcessSearch(for: names).run() }
  }

  package func namesDisplay(inEnvironmentOf pid: Int32) async -> Bool {
    await onOwnThread {
      let variables = ((try? Files.read("/proc/\(pid)/environ")) ?? []).split(separator: 0)
      return variables.map { String(decoding: $0, as: UTF8.self) }.namesDisplay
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

  /// The kernel escapes line breaks in the name above it, so no process can forge this line.
  nonisolated static func realUID(of pid: Int32) -> UInt32? {
    let line = (try? Files.read("/proc/\(pid)/status"))?.lazy.split(separator: 0x0A).first {
      $0.starts(with: "Uid:\t".utf8)
    }
    return line.flatMap { UInt32(String(decoding: $0.dropFirst(5).prefix { $0 != 0x09 }, as: UTF8.self)) }
  }
}
