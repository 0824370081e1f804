import CSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// The Unix socket through which the PAM module, the CLI and the library reach the authority.
@Daemon package final class SocketDoor {
  let authority: Authority
  private var listener: Descriptor?
  private var watch: Loop.Watch?
  private var retry: Loop.Timer?
  private var connections: [ObjectIdentifier: Connection] = [:]

  package init(to authority: Authority) { self.authority = authority }

  /// Binds a socket that every user may connect to. One that a running daemon answers on is left alone.
  package nonisolated static func bind(_ path: String) throws(Refusal) -> Descriptor {
    do { try Files.makeFolder(path.parentFolder, mode: 0o755, synced: false) } catch { throw error.refusal }
    do throws(Errno) {
      var status = stat()
      if lstat(path, &status) == 0, Int32(status.st_mode) & S_IFMT == S_IFSOCK {
        do throws(Errno) {
          _ = try Descriptor(connectingTo: path)
        } catch {
          if error.code == ECONNREFUSED { unlink(path) }
        }
      }
      let socket = Descriptor(owning: try Errno.check { whorl_socket() })
      socket.askForSenders()
      try Errno.check { whorl_bind(socket.number, path) }
      try Errno.check { chmod(path, 0o666) }
      try Errno.check { CSystem.listen(socket.number, SOMAXCONN) }
      return socket
    } catch {
      throw Refusal(.storageFailure, "\(path): \(error.text)")
    }
  }

  package func listen(on socket: Descriptor) {
    whorl_set_nonblocking(socket.number)
    socket.askForSenders()
    listener = socket
    watch = Loop.Watch(socket) { [weak self] in self?.acceptSome(from: socket) }
  }

  /// Serves a socket that is connected already.
  package func serve(_ socket: Descriptor) {
    guard let peer = Peer(ofSocket: socket.number) else { return }
    // Counted by invoker, so that one user's many `su` cannot use up root's share.
    let invoker = authority.invoker(of: peer)
    guard connections.values.count(where: { $0.invoker == invoker }) < Limits.connectionsPerUser else {
      let refusal = Refusal(.tooManyConnections, String(Limits.connectionsPerUser))
      authority.journal.note(.warning, "uid \(invoker ?? peer.uid): \(refusal.message)", topic: "full \(peer.uid)")
      return Channel(socket).send(Reply.refused(refusal))
    }
    let connection = Connection(socket, peer: peer, invoker: invoker, door: self)
    connections[ObjectIdentifier(connection)] = connection
    connection.read()
  }

  package func close() {
    (watch, listener, retry) = (nil, nil, nil)
    for connection in connections.values { connection.close() }
  }

  func forget(_ connection: Connection) { connections[ObjectIdentifier(connection)] = nil }

  /// Takes a few at a time, so that a flood of connections does not starve those that exist.
  private func acceptSome(from socket: Descriptor) {
    for _ in 0..<32 {
      do {
        serve(Descriptor(owning: try Errno.check { whorl_accept(socket.number) }))
      } catch {
        guard error.code != EAGAIN, error.code != ECONNABORTED else { return }
        authority.journal.note(.error, "cannot accept a connection: \(error.text)", topic: "accept")
        watch = nil
        retry = Loop.Timer(after: .milliseconds(100)) { [weak self] in self?.listen(on: socket) }
        return
      }
    }
  }
}

extension Descriptor {
  /// Has the kernel name the sender of every read. A listener passes this on, which covers a connection's first bytes.
  func askForSenders() {
    var on: Int32 = 1
    setsockopt(number, SOL_SOCKET, SO_PASSCRED, &on, 4)
  }
}
