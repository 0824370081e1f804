import WhorlCore
import WhorlSystem
import WhorlWire

/// One client's connection: its bytes, its limits and its `hello`. What follows the `hello` goes to a `SocketSession`.
@Daemon final class Connection {
  private enum State {
    case awaitingHello(Loop.Timer)
    /// The caller's account is being looked up. Its messages wait here, and only pings are answered.
    case identifying(backlog: [ClientMessage])
    case serving(SocketSession)
  }

  /// The number of queued messages at which a client is disconnected. No client has reason to send that many ahead, and
  /// the limit keeps one that does from monopolising the daemon's loop.
  private static let mostMessagesAhead = 16

  /// The uid whose connection limit this connection counts against. For a root host, that is the real uid that comes
  /// with its `hello`, and it is nil until then.
  private(set) var invoker: UInt32?
  private let peer: Peer
  private let hold: Caller.Hold
  private let core: DaemonCore
  private weak var door: SocketDoor?
  /// Nil once the connection is closed.
  private var channel: Channel?
  private var watch: Loop.Watch?
  private var state = State.identifying(backlog: [])

  init(_ channel: Channel, peer: Peer, door: SocketDoor) {
    self.channel = channel
    self.peer = peer
    hold = Caller.Hold(HeldProcess(peer: peer, of: channel.socket), of: peer)
    self.door = door
    core = door.core
    invoker = peer.uid == 0 ? nil : peer.uid
    // Accept messages only from the process that connected. Its proofs must not serve a process that inherits the
    // socket or is handed it.
    channel.onlySender = peer.pid
    watch = Loop.Watch(channel.socket) { [weak self] in self?.read() }
    let deadline = Loop.Timer(after: .seconds(5)) { [weak self] in
      self?.drop(Refusal(.badMessage, tr("nothing was sent for 5 s")))
    }
    state = .awaitingHello(deadline)
  }

  func read() {
    flush()
    do throws(Refusal) {
      for _ in 0..<Self.mostMessagesAhead {
        guard let message: ClientMessage = try channel?.receive() else { return }
        try handle(message)
      }
      throw Refusal(.badMessage, tr("too many were sent at once"))
    } catch {
      if error.cause == .noDaemon { close() } else { drop(error) }
    }
  }

  func send(_ message: some OutgoingMessage) {
    channel?.queue(message)
    flush()
  }

  func drop(_ refusal: Refusal) {
    core.journal.note(.warning, "pid \(peer.pid): \(refusal.message)", topic: "\(refusal.cause) \(peer.uid)")
    send(ConnectionRefusal(refusal))
    close()
  }

  func close() {
    guard let pages = channel?.vacate() else { return }
    channel = nil
    watch = nil
    if case .serving(let session) = state { session.hangUp() }
    door?.forget(self, leaving: pages)
  }

  private func flush() {
    guard let channel else { return }
    channel.flush()
    watch?.setWatchingOutput(channel.unsentBytes > 0)
    if channel.unsentBytes > 2 * Limits.messageBytes { close() }
  }

  private func handle(_ message: ClientMessage) throws(Refusal) {
    switch state {
    case .awaitingHello:
      guard case .hello(let origin) = message else { throw Refusal(.badMessage, tr("it came before hello")) }
      if invoker == nil, let uid = channel?.senderUID {
        try door?.requireRoom(for: uid)
        invoker = uid
      }
      state = .identifying(backlog: [])
      Loop.spawn { await identify(origin) }
    case .identifying(let backlog):
      if case .ping = message { return send(DaemonMessage.pong) }
      guard backlog.count < Self.mostMessagesAhead else { throw Refusal(.badMessage, tr("too many were sent at once")) }
      state = .identifying(backlog: backlog + [message])
    case .serving(let session): try session.handle(message)
    }
  }

  private func identify(_ origin: Origin) async {
    let client: Client
    do {
      client = try await core.callers.identify(onSocket: peer, hold: hold, invoker: invoker, from: origin)
    } catch {
      send(ConnectionRefusal(error))
      return close()
    }
    guard case .identifying(let backlog) = state else { return }
    let session = SocketSession(for: client, on: self, core: core)
    // Serve the backlog even if the client has gone, since the PAM module hangs up as soon as it has relayed
    // a password.
    do { for message in backlog { try session.handle(message) } } catch { drop(error) }
    state = .serving(session)
    if channel == nil { session.hangUp() }
  }
}
