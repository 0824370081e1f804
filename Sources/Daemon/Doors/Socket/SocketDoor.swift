import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// The Unix socket through which the PAM module, the CLI and the library reach the daemon.
@Daemon package final class SocketDoor {
  let core: DaemonCore
  private var listener: Descriptor?
  private var watch: Loop.Watch?
  private var retry: Loop.Timer?
  /// The open connections, oldest first.
  private var connections: [Connection] = []
  /// The buffer pages of a closed connection, kept for the next one. Mapping and locking new pages for each connection
  /// took 4% of the daemon's time in a profile, and a larger share of the time that a user with no prints waits.
  private var sparePages: Channel.Pages?

  package init(to core: DaemonCore) { self.core = core }

  /// Binds a socket that every user may connect to. If a running daemon answers at `path`, its socket is left alone.
  package nonisolated static func bind(_ path: String) throws(Refusal) -> Descriptor {
    do { try Files.makeFolder(path.parentFolder, mode: 0o755, synced: false) } catch { throw error.refusal }
    do throws(Errno) {
      return try Descriptor(listeningAt: path, mode: 0o666) { $0.askForSenders() }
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
    socket.askForSenders()
    if peer.uid == 0 {
      // If too many root connections have not said `hello`, drop the oldest, not the new one. Any user can start a root
      // host such as su, so refusing new connections would let one user shut out everybody else.
      do { try requireRoom(for: nil) } catch { connections.first { $0.invoker == nil }?.drop(error) }
    } else {
      do { try requireRoom(for: peer.uid) } catch {
        core.journal.note(.warning, "uid \(peer.uid): \(error.message)", topic: "full \(peer.uid)")
        return Channel(socket, locksMemory: false).send(ConnectionRefusal(error))
      }
    }
    let channel = sparePages.map { Channel(socket, reusing: $0) } ?? Channel(socket)
    sparePages = nil
    let connection = Connection(channel, peer: peer, door: self)
    connections.append(connection)
    connection.read()
  }

  /// Throws if `invoker` has reached the limit on connections. They are counted by invoker, so that one user who runs
  /// `su` many times cannot use up root's share.
  func requireRoom(for invoker: UInt32?) throws(Refusal) {
    guard connections.count(where: { $0.invoker == invoker }) >= Limits.connectionsPerUser else { return }
    throw Refusal(.tooManyConnections, String(Limits.connectionsPerUser))
  }

  /// Stops accepting connections. Under systemd the socket stays open, and the next daemon serves later clients.
  package func stopAccepting() {
    watch = nil
    listener = nil
    retry = nil
  }

  package func close() {
    stopAccepting()
    for connection in connections { connection.close() }
  }

  func forget(_ connection: Connection, leaving pages: Channel.Pages) {
    connections.removeAll { $0 === connection }
    sparePages = pages
  }

  /// Accepts at most 32 connections at a time, so that a flood of new ones does not starve the existing ones.
  private func acceptSome(from socket: Descriptor) {
    for _ in 0..<32 {
      do {
        serve(Descriptor(owning: try Errno.check { whorl_accept(socket.number) }))
      } catch {
        guard error.code != EAGAIN, error.code != ECONNABORTED else { return }
        core.journal.note(.error, "cannot accept a connection: \(error.text)", topic: "accept")
        watch = nil
        retry = Loop.Timer(after: .milliseconds(100)) { [weak self] in self?.listen(on: socket) }
        return
      }
    }
  }
}
