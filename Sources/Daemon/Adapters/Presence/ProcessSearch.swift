import WhorlCSystem
import WhorlCSystemd
import WhorlCore
import WhorlSystem
import WhorlWire

/// Finds processes in /proc by the first 15 bytes of their names.
///
/// The search runs at a touch, so it reads only one short file of each process.
struct ProcessSearch {
  /// The kernel keeps this many bytes of a process's name.
  static let longestName = 15

  private let shortNames: Set<[UInt8]>

  init(for names: [String]) {
    shortNames = Set(names.map { Array($0.utf8.prefix(Self.longestName)) })
  }

  func run() -> [NamedProcess] {
    guard let folder = opendir("/proc") else { return [] }
    defer { closedir(folder) }
    var found: [NamedProcess] = []
    while let entry = readdir(folder) {
      guard let start = entry.pointer(to: \.d_name) else { continue }
      let pid = atoi(UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self))
      if pid > 0, let process = process(pid) { found.append(process) }
    }
    return found
  }

  private func process(_ pid: Int32) -> NamedProcess? {
    guard let short = Self.shortName(of: pid), shortNames.contains(short) else { return nil }
    let name = String(decoding: short, as: UTF8.self)
    guard let line = try? Files.read("/proc/\(pid)/stat"),
      ProcessState(pid: pid, stat: line[...])?.isZombie == false
    else { return nil }
    return NamedProcess(pid: pid, name: name, realUID: ProcFileSystem.realUID(of: pid), session: Self.session(of: pid))
  }

  private static func shortName(of pid: Int32) -> [UInt8]? {
    guard let file = try? Descriptor(open: "/proc/\(pid)/comm", O_RDONLY) else { return nil }
    var name = [UInt8](repeating: 0, count: longestName + 1)
    let count = withExtendedLifetime(file) { read(file.number, &name, longestName + 1) }
    // The file ends with a line break.
    name.removeLast(name.count - max(count - 1, 0))
    return name
  }

  private static func session(of pid: Int32) -> String? {
    var name: UnsafeMutablePointer<CChar>?
    defer { free(name) }
    return sd_pid_get_session(pid, &name) >= 0 ? name.map { String(cString: $0) } : nil
  }
}

/// Runs one search at a time, and lets the requests that have waited for it share the next. Otherwise a hundred logins at
/// once would each read the files of all the others. A result is never older than the request that gets it.
@Daemon final class SharedProcessSearch {
  private let turns = Limiter()
  private var searchesStarted = 0
  private var latest: (names: [String], found: [NamedProcess])?

  func run(for names: [String]) async -> [NamedProcess] {
    let startedBefore = searchesStarted
    await turns.enter()
    defer { turns.leave() }
    if searchesStarted > startedBefore, let latest, latest.names == names { return latest.found }
    searchesStarted += 1
    let found = await onOwnThread { ProcessSearch(for: names).run() }
    latest = (names, found)
    return found
  }
}
