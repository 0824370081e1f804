import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Tells from /proc whether a process is a TCP server.
package enum NetworkSockets {
  /// A line of /proc/net/tcp.
  private struct Entry {
    let port: Substring
    let isListening: Bool
    let inode: String

    /// The columns are the slot, the local and the remote address, the state, five others, and the inode.
    init?(_ line: some StringProtocol) {
      let columns = line.split(separator: " ", maxSplits: 10)
      guard columns.count > 9, let port = String(columns[1]).split(separator: ":").last else { return nil }
      self.port = port
      isListening = columns[3] == "0A"
      inode = String(columns[9])
    }
  }

  /// Whether the process listens, or holds a connection that was accepted from a listener. A table too large to read
  /// counts as yes.
  package static func isServer(_ pid: Int32) -> Bool {
    let inodes = tcpSockets(of: pid)
    guard !inodes.isEmpty else { return false }
    do {
      let tables = try ["tcp", "tcp6"].map { try Files.read("/proc/\(pid)/net/\($0)", limit: 1 << 24) ?? [] }
      return isServer(holding: inodes, table: String(decoding: tables.joined(), as: UTF8.self))
    } catch {
      return true
    }
  }

  package static func isServer(holding inodes: Set<String>, table: String) -> Bool {
    let entries = table.utf8.split(separator: 0x0A).compactMap { Entry(Substring($0)) }
    let listeningPorts = Set(entries.filter(\.isListening).map(\.port))
    return entries.contains { inodes.contains($0.inode) && listeningPorts.contains($0.port) }
  }

  /// The inodes of the process's TCP sockets. Most processes have none, which saves reading /proc/net/tcp: that takes
  /// the kernel milliseconds.
  private static func tcpSockets(of pid: Int32) -> Set<String> {
    let folder = "/proc/\(pid)/fd/"
    let inodes = ((try? Files.list(folder)) ?? []).compactMap { descriptor -> String? in
      guard let target = linkTarget(folder + descriptor), target.hasPrefix("socket:[") else { return nil }
      var name = [UInt8](repeating: 0, count: 32)
      let count = getxattr(folder + descriptor, "system.sockprotoname", &name, 32)
      let isTCP = count < 0 || name.starts(with: "TCP".utf8) || name.starts(with: "MPTCP".utf8)
      return isTCP ? String(target.dropFirst("socket:[".count).dropLast()) : nil
    }
    return Set(inodes)
  }
}
