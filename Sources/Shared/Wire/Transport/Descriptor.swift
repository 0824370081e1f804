import WhorlCSystem

package struct Errno: Error, Equatable, Sendable {
  package let code: Int32

  package init(_ code: Int32) { self.code = code }
  package static var last: Errno { Errno(whorl_errno()) }

  package var text: String { String(cString: strerror(code)) }

  /// Runs a system call again for as long as a signal interrupts it, and throws if it fails.
  @discardableResult package static func check<Result: SignedInteger>(_ call: () -> Result) throws(Errno) -> Result {
    while true {
      let result = call()
      if result >= 0 { return result }
      let error = last
      if error.code != EINTR { throw error }
    }
  }
}

/// The process at the other end of a socket, as the kernel reports it. The uid is the effective one.
package struct Peer: Equatable, Sendable, WireRecord {
  package var pid: Int32
  package var uid: UInt32

  package init(pid: Int32, uid: UInt32) {
    self.pid = pid
    self.uid = uid
  }

  package init?(ofSocket socket: Int32) {
    pid = 0
    uid = 0
    guard whorl_peer(socket, &pid, &uid) == 0 else { return nil }
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(pid: try fields.next(), uid: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(pid).put(uid) }
}

/// An open file descriptor, closed when the last reference goes. Whorl opens every descriptor with close-on-exec.
package final class Descriptor: Sendable {
  package let number: Int32

  package init(owning number: Int32) { self.number = number }

  package convenience init(open path: String, _ flags: Int32, mode: mode_t = 0) throws(Errno) {
    self.init(owning: try Errno.check { whorl_open(path, flags, mode) })
  }

  package convenience init(duplicating number: Int32) throws(Errno) {
    self.init(owning: try Errno.check { whorl_duplicate(number) })
  }

  /// Connects to a Unix socket. It never blocks: if the listener's queue is full, it throws at once.
  package convenience init(connectingTo path: String) throws(Errno) {
    self.init(owning: try Errno.check { whorl_socket() })
    try Errno.check { whorl_connect(number, path) }
  }

  deinit { close(number) }

  package static func socketPair() throws(Errno) -> (Descriptor, Descriptor) {
    var ends: [Int32] = [-1, -1]
    try Errno.check { whorl_socket_pair(&ends) }
    return (Descriptor(owning: ends[0]), Descriptor(owning: ends[1]))
  }

  /// Reads to the end, or fails with EFBIG past `limit` bytes.
  package func readAll(limit: Int) throws(Errno) -> [UInt8] {
    var bytes: [UInt8] = []
    var chunk = [UInt8](repeating: 0, count: 4096)
    while true {
      let count = try Errno.check { read(number, &chunk, 4096) }
      if count == 0 { return bytes }
      bytes += chunk[..<count]
      if bytes.count > limit { throw Errno(EFBIG) }
    }
  }

  package static func write(_ bytes: [UInt8], to number: Int32) throws(Errno) {
    var rest = bytes[...]
    while !rest.isEmpty {
      rest = rest.dropFirst(
        try Errno.check { rest.withUnsafeBytes { WhorlCSystem.write(number, $0.baseAddress, $0.count) } })
    }
  }
}

/// A point on the monotonic clock, which stands still during sleep.
package struct Deadline: Comparable, Sendable {
  private let milliseconds: Int

  package init(in delay: Int) {
    var now = timespec()
    clock_gettime(CLOCK_MONOTONIC, &now)
    milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1_000_000 + delay
  }

  package func adding(_ delay: Int) -> Deadline { Deadline(in: milliseconds - Deadline(in: 0).milliseconds + delay) }

  package var remaining: Int { max(milliseconds - Deadline(in: 0).milliseconds, 0) }
  package var hasPassed: Bool { remaining == 0 }

  package static func < (left: Deadline, right: Deadline) -> Bool { left.milliseconds < right.milliseconds }
}

/// Waits until one of the descriptors has input or has been closed, and returns those. Empty once the deadline passes.
package func waitForInput(on numbers: [Int32], until deadline: Deadline?, events: Int32 = POLLIN) -> [Int32] {
  var polled = numbers.map { pollfd(fd: $0, events: Int16(truncatingIfNeeded: events), revents: 0) }
  _ = try? Errno.check { poll(&polled, nfds_t(numbers.count), Int32(clamping: deadline?.remaining ?? -1)) }
  return polled.filter { $0.revents != 0 }.map { $0.fd }
}

package func linkTarget(_ path: String) -> String? {
  var buffer = [UInt8](repeating: 0, count: 4096)
  let count = readlink(path, &buffer, 4096)
  return count > 0 ? String(decoding: buffer[..<count], as: UTF8.self) : nil
}
