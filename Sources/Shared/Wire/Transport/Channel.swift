import WhorlCSystem

/// Frames over a Unix stream socket. No call blocks unless it takes a deadline.
package final class Channel {
  package let socket: Descriptor
  private let inbox: SecretBytes
  private let outbox: SecretBytes
  /// The pid of the only process that may write to this connection. If it is set, bytes from any other process end the
  /// connection. The socket must have SO_PASSCRED.
  package var onlySender: Int32?
  /// If true, the first process that writes becomes `onlySender`.
  package var adoptsFirstSender = false
  /// The real uid of `onlySender` when it last wrote, as the kernel reports it.
  package private(set) var senderUID: UInt32?

  /// `locksMemory` keeps the buffers out of swap. Pass false only for a channel that carries no secret.
  package init(_ socket: Descriptor, locksMemory: Bool = true) {
    self.socket = socket
    inbox = SecretBytes(locked: locksMemory)
    outbox = SecretBytes(locked: locksMemory)
  }

  /// Takes over the locked pages of a channel that has ended.
  package init(_ socket: Descriptor, reusing pages: Pages) {
    self.socket = socket
    inbox = pages.inbox
    outbox = pages.outbox
  }

  package struct Pages {
    fileprivate let inbox: SecretBytes
    fileprivate let outbox: SecretBytes
  }

  /// Wipes the buffers, and returns their pages for another channel to reuse. This channel must not be used again.
  package func vacate() -> Pages {
    for box in [inbox, outbox] { box.truncate(to: 0) }
    return Pages(inbox: inbox, outbox: outbox)
  }

  /// Connects to the daemon, which must be root or this process's own effective user, and says hello.
  package convenience init(toDaemonAt path: String, as origin: Origin, locksMemory: Bool = true) throws(Refusal) {
    let socket: Descriptor
    do {
      socket = try Descriptor(connectingTo: path)
    } catch {
      throw error.code == EAGAIN ? Refusal(.daemonNotAnswering) : Refusal(.noDaemon, path + ": " + error.text)
    }
    guard let peer = Peer(ofSocket: socket.number), peer.uid == 0 || peer.uid == geteuid() else {
      throw Refusal(.untrustedDaemon, path)
    }
    self.init(socket, locksMemory: locksMemory)
    queue(ClientMessage.hello(origin))
  }

  package static let defaultPath = "/run/whorl/socket"

  package var unsentBytes: Int { outbox.count }

  package func queue(_ message: some OutgoingMessage) { outbox.appendFrame(message) }

  /// Writes what the socket takes now. If the peer is gone the bytes are dropped; the next read reports that.
  package func flush() {
    while !outbox.isEmpty {
      do {
        outbox.discard(first: try Errno.check { outbox.withPointer { whorl_send(socket.number, $0, outbox.count) } })
      } catch {
        if error.code != EAGAIN { outbox.truncate(to: 0) }
        return
      }
    }
  }

  package func send(_ message: some OutgoingMessage, until deadline: Deadline = Deadline(in: 0)) {
    queue(message)
    repeat {
      flush()
    } while !outbox.isEmpty && !deadline.hasPassed
      && !waitForInput(on: [socket.number], until: deadline, events: POLLOUT).isEmpty
  }

  /// The next message, if the whole of one has arrived.
  package func receive<Content: IncomingMessage>() throws(Refusal) -> Content? {
    while true {
      if let message: Content = try buffered() { return message }
      var sender = Peer(pid: -1, uid: .max)
      let room = max(4096 - inbox.count, inbox.count)
      let count: Int
      do {
        count = try Errno.check {
          inbox.append(upTo: room) {
            onlySender == nil && !adoptsFirstSender
              ? whorl_receive(socket.number, $0, room)
              : whorl_receive_from(socket.number, $0, room, &sender.pid, &sender.uid)
          }
        }
      } catch {
        if error.code == EAGAIN { return nil }
        count = 0
      }
      guard count > 0 else { throw Refusal(.noDaemon, tr("the connection was closed")) }
      if adoptsFirstSender, onlySender == nil { onlySender = sender.pid }
      guard let onlySender else { continue }
      guard sender.pid == onlySender else {
        inbox.truncate(to: 0)
        throw Refusal(.badMessage, tr("another process wrote to this connection"))
      }
      senderUID = sender.uid
    }
  }

  /// Returns nil if the deadline passes first.
  package func receive<Content: IncomingMessage>(until deadline: Deadline?) throws(Refusal) -> Content? {
    while true {
      if let message: Content = try receive() { return message }
      if deadline?.hasPassed == true || waitForInput(on: [socket.number], until: deadline).isEmpty { return nil }
    }
  }

  private func buffered<Content: IncomingMessage>() throws(Refusal) -> Content? {
    do { return try inbox.popFrame() } catch { throw Refusal(.badMessage, error.message) }
  }
}

/// Pings the daemon whenever it has been silent for a while, to tell a daemon that is waiting for a finger from one
/// that is frozen.
package struct Heartbeat {
  private let interval: Int
  private let patience: Int
  private var hasPinged = false
  /// When `beat` has to be called next.
  package private(set) var due: Deadline

  /// A frozen daemon is noticed within `interval + patience` milliseconds.
  package init(interval: Int, patience: Int) {
    self.interval = interval
    self.patience = patience
    due = Deadline(in: interval)
  }

  package mutating func heard() {
    hasPinged = false
    due = Deadline(in: interval)
  }

  package mutating func beat(on channel: Channel) throws(Refusal) {
    guard due.hasPassed else { return }
    if hasPinged { throw Refusal(.daemonNotAnswering) }
    channel.send(ClientMessage.ping)
    hasPinged = true
    due = Deadline(in: patience)
  }
}
