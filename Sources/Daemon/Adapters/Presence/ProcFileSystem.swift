import WhorlCSystem
import WhorlCore
import WhorlInspector
import WhorlSystem
import WhorlWire

/// What /proc says of other processes. whorld reads the files that any user can, and asks whorl-inspect for the others.
package struct ProcFileSystem: ProcessTable {
  private let inspector: InspectorClient
  private let search = SharedProcessSearch()

  package init(inspector: InspectorClient) { self.inspector = inspector }

  package var daemonUID: UInt32 { geteuid() }

  package func executable(of pid: Int32) async throws(Refusal) -> Executable {
    guard let answer = await inspector.ask(.executable(pid: pid)) else {
      throw Refusal(.daemonNotAnswering, "whorl-inspect")
    }
    return Executable(pid: pid, path: answer.names.first)
  }

  package func isInstalledByRoot(_ executable: Executable) async -> Bool {
    await inspector.ask(.runsFileOfRoot(pid: executable.pid, path: executable.path))?.isYes ?? false
  }

  /// Returns a function that reads the process's present state. An open file in /proc stays bound to its process, so a
  /// later process with the same pid is never read.
  package func watch(_ pid: Int32) -> () -> ProcessState? {
    guard let file = try? Descriptor(open: "/proc/\(pid)/stat", O_RDONLY) else { return { nil } }
    return {
      var buffer = [UInt8](repeating: 0, count: 1024)
      let count = withExtendedLifetime(file) { pread(file.number, &buffer, 1024, 0) }
      return ProcessState(pid: pid, stat: buffer.prefix(max(count, 0)))
    }
  }

  package func processes(named names: [String]) async -> [NamedProcess] {
    var found: [NamedProcess] = []
    for process in await search.run(for: names) {
      guard process.name.utf8.count == ProcessSearch.longestName else {
        found.append(process)
        continue
      }
      // The kernel may have cut the name short: mate-screensaver, which always runs, then has the name of
      // mate-screensaver-dialog. With no answer from the helper, the process counts as the one that is looked for.
      let path = try? await executable(of: process.pid).path
      let name = path.map { withoutDeletedMark($0).lastPathComponent } ?? process.name
      guard path == nil || names.contains(name) else { continue }
      found.append(NamedProcess(pid: process.pid, name: name, realUID: process.realUID, session: process.session))
    }
    return found
  }

  package func namesDisplay(inEnvironmentOf pid: Int32) async -> Bool {
    await inspector.ask(.namesDisplay(pid: pid))?.isYes ?? false
  }

  /// With no answer, the processes count as servers, and get no reader.
  package func servesNetwork(anyOf pids: [Int32]) async -> Bool {
    await inspector.ask(.servesNetwork(pids: pids))?.isYes ?? true
  }

  package func pamModules(loadedBy pid: Int32) async -> [String] {
    await inspector.ask(.pamModules(pid: pid))?.names ?? []
  }

  package func wasStartedOverSSH(_ pid: Int32) async -> Bool {
    await inspector.ask(.wasStartedOverSSH(pid: pid))?.isYes ?? true
  }

  package func flatpakID(of pid: Int32) async throws(Refusal) -> String? {
    // A daemon that is not root is a simulation, and cannot look into a process that forbids dumps.
    guard let answer = await inspector.ask(.flatpakID(pid: pid)), answer.isYes || daemonUID != 0 else {
      throw Refusal(.unknownCaller)
    }
    return answer.names.first
  }

  /// Looks only at the oldest few threads, which /proc lists first. A process can have thousands.
  package func hasThread(_ pid: Int32, olderThan startTime: Int) -> Bool {
    let threads = ((try? Files.list("/proc/\(pid)/task", atMost: 4)) ?? []).filter { $0 != String(pid) }
    return threads.contains { thread in
      let line = try? Files.read("/proc/\(pid)/task/\(thread)/stat")
      return line.flatMap { ProcessState(pid: pid, stat: $0[...]) }.map { $0.startTime < startTime } ?? false
    }
  }

  package func realUID(of pid: Int32) -> UInt32? { Self.realUID(of: pid) }

  /// Reads the `Uid:` line. No process can forge it with its name, since the kernel escapes line breaks there.
  nonisolated static func realUID(of pid: Int32) -> UInt32? {
    let line = (try? Files.read("/proc/\(pid)/status"))?.lazy.split(separator: 0x0A).first {
      $0.starts(with: "Uid:\t".utf8)
    }
    return line.flatMap { UInt32(String(decoding: $0.dropFirst(5).prefix { $0 != 0x09 }, as: UTF8.self)) }
  }
}
