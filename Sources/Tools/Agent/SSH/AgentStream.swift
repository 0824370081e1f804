import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Messages of the SSH agent protocol on a socket, each after its 32-bit length. Its calls block.
struct AgentStream {
  enum Problem: Error {
    /// The stream ended between two messages, or the wait for bytes was given up.
    case ended
    /// The stream ended in the middle of a message, or a message is too large.
    case broken
  }

  /// The largest message in bytes, which is OpenSSH's own limit.
  private static let largestMessage = 256 * 1024

  let socket: Descriptor

  /// Waits for the next message. Throws `ended` if the deadline passes first, or if the socket `other` hangs up.
  func receive(until deadline: Deadline? = nil, abandonedBy other: Descriptor? = nil) throws(Problem) -> SecretBytes {
    let input = SecretBytes()
    func fill(to size: Int) throws(Problem) {
      while input.count < size {
        guard waitForBytes(until: deadline, abandonedBy: other) else { throw .ended }
        let missing = size - input.count
        let count = try? Errno.check { input.append(upTo: missing) { whorl_receive(socket.number, $0, missing) } }
        guard count ?? 0 > 0 else { throw input.isEmpty ? .ended : .broken }
      }
    }
    try fill(to: 4)
    let length = input.reduce(0) { $0 << 8 | Int($1) }
    guard length <= Self.largestMessage else { throw .broken }
    try fill(to: 4 + length)
    input.discard(first: 4)
    return input
  }

  /// Sends a message. Returns false if the other side has gone, or has not read the message within 10 s.
  @discardableResult func send(_ message: SecretBytes) -> Bool {
    let output = WireWriter().put(message).bytes
    let deadline = Deadline(in: 10_000)
    while !output.isEmpty {
      guard !waitForInput(on: [socket.number], until: deadline, events: POLLOUT).isEmpty,
        let count = try? Errno.check({ output.withPointer { whorl_send(socket.number, $0, output.count) } })
      else { return false }
      output.discard(first: count)
    }
    return true
  }

  private func waitForBytes(until deadline: Deadline?, abandonedBy other: Descriptor?) -> Bool {
    // Ask for no events on `other`: only its hang-up matters, and poll always reports that.
    var polled = [
      pollfd(fd: socket.number, events: Int16(POLLIN), revents: 0),
      pollfd(fd: other?.number ?? -1, events: 0, revents: 0),
    ]
    _ = try? Errno.check { poll(&polled, 2, Int32(clamping: deadline?.remaining ?? -1)) }
    return polled[0].revents != 0
  }
}
