import Synchronization
import WhorlCSystem
import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// The socket that SSH_AUTH_SOCK names. Each client has a thread.
final class SSHServer: Sendable {
  private static let mostClients = 2048
  /// The most connections from one process. A server to which ssh forwards the agent can open connections at will, and
  /// must not crowd out other programs.
  private static let mostClientsOfOneProcess = 512

  private let listener: Descriptor
  private let desktop: Desktop
  private let clients = Mutex<[Int32]>([])

  init(at path: String, desktop: Desktop) throws(FileError) {
    self.desktop = desktop
    try Files.makeFolder(path.parentFolder, synced: false)
    do { listener = try Descriptor(listeningAt: path, mode: 0o600) } catch { throw FileError(path: path, errno: error) }
  }

  func start() {
    startThread { [self] in
      while true {
        _ = waitForInput(on: [listener.number], until: nil)
        guard let number = try? Errno.check({ whorl_accept(listener.number) }) else {
          // The agent has probably run out of descriptors. Pause before trying again, so that some client can end.
          _ = waitForInput(on: [], until: Deadline(in: 100))
          continue
        }
        serve(Descriptor(owning: number))
      }
    }
  }

  /// Serves a client of the same user on a new thread. As in OpenSSH's agent, root is served too, for `sudo -E git`.
  private func serve(_ socket: Descriptor) {
    guard let peer = Peer(ofSocket: socket.number), [getuid(), 0].contains(peer.uid), peer.pid != getpid(),
      admit(peer.pid)
    else { return }
    startThread { [self] in
      var session = SSHSession(with: ServedProcess(peer.pid), on: socket, desktop: desktop)
      session.run()
      clients.withLock { if let index = $0.firstIndex(of: peer.pid) { $0.remove(at: index) } }
    }
  }

  private func admit(_ pid: Int32) -> Bool {
    clients.withLock { clients in
      guard clients.count < Self.mostClients, clients.count(where: { $0 == pid }) < Self.mostClientsOfOneProcess else {
        return false
      }
      clients.append(pid)
      return true
    }
  }
}
