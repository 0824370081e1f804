import Foundation
import Synchronization
import WhorlSystem
import WhorlWire

package struct RigError: Error, CustomStringConvertible {
  package let description: String
  package init(_ description: String) { self.description = description }
}

/// Polls until `condition` holds. The time limit only ends a test that has failed already; no test passes by
/// being quick.
package func eventually(_ what: @autoclosure () -> String, within seconds: Int = 60, _ condition: () throws -> Bool)
  throws
{
  let deadline = Deadline(in: seconds * 1000)
  while try !condition() {
    guard !deadline.hasPassed else { throw RigError("never happened: " + what()) }
    usleep(3000)
  }
}

/// A running program, on a pseudo-terminal or on a socket, and all that it has printed.
package final class Program: Sendable {
  private struct State {
    var output: [UInt8] = []
    var seen = 0
    var status: Int32?
  }

  private let child: Subprocess
  private let ours: Descriptor
  /// The program's end of the terminal or socket. It is kept open, so that a test can look at the terminal's settings
  /// and unread input after the program has ended.
  private let theirs: Descriptor
  private let state = Mutex(State())

  package init(_ command: [String], environment: [String]? = nil, onTerminal: Bool = false) throws {
    if onTerminal {
      var master: Int32 = -1
      var slave: Int32 = -1
      var size = winsize(ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0)
      try Errno.check { openpty(&master, &slave, nil, nil, &size) }
      for end in [master, slave] { _ = fcntl(end, F_SETFD, FD_CLOEXEC) }
      fchmod(slave, 0o666)
      ours = Descriptor(owning: master)
      theirs = Descriptor(owning: slave)
    } else {
      (ours, theirs) = try Descriptor.socketPair()
    }
    child = try Subprocess(
      command, environment: environment, descriptors: [0: theirs.number, 1: theirs.number, 2: theirs.number])
    let exited = Mailbox<Int32>()
    startThread { [child] in exited.post(child.wait()) }
    startThread { [self] in
      var buffer = [UInt8](repeating: 0, count: 65536)
      while true {
        _ = waitForInput(on: [ours.number, exited.descriptor], until: nil)
        // Poll the output again by itself. One poll of both could see the exit, and miss output that came just
        // before it.
        if waitForInput(on: [ours.number], until: Deadline(in: 0)).isEmpty { break }
        let count = read(ours.number, &buffer, 65536)
        guard count > 0 else { break }
        state.withLock { $0.output += buffer[..<count] }
      }
      let status = exited.wait()
      state.withLock { $0.status = status }
    }
  }

  package var output: String { String(decoding: state.withLock { $0.output }, as: UTF8.self) }
  package var status: Int32? { state.withLock { $0.status } }

  /// Waits for text that comes after whatever was last expected.
  @discardableResult package func expect(_ text: String, within seconds: Int = 60) throws -> Program {
    try eventually("“\(text)” in:\n\(output.suffix(3000))", within: seconds) {
      try state.withLock {
        guard let found = $0.output[$0.seen...].firstRange(of: Array(text.utf8)) else {
          guard $0.status == nil else {
            throw RigError("ended without “\(text)”:\n" + String(decoding: $0.output.suffix(3000), as: UTF8.self))
          }
          return false
        }
        $0.seen = found.upperBound
        return true
      }
    }
    return self
  }

  package func type(_ text: String) { try? Descriptor.write(Array(text.utf8), to: ours.number) }

  package func closeInput() { shutdown(ours.number, Int32(SHUT_WR)) }

  @discardableResult package func finish(within seconds: Int = 90) throws -> (status: Int32, output: String) {
    try eventually("the end of a program that printed:\n\(output.suffix(3000))", within: seconds) { status != nil }
    return (status ?? -1, output)
  }

  /// The processes below this one, outermost first, by their ids outside any namespace.
  package var descendants: [pid_t] {
    func children(_ pid: pid_t) -> [pid_t] {
      (Files.text("/proc/\(pid)/task/\(pid)/children") ?? "").words.compactMap { pid_t($0) }.flatMap {
        [$0] + children($0)
      }
    }
    return status == nil ? children(child.pid) : []
  }

  /// The outermost process of that name that this program started.
  package func process(named name: String) throws -> pid_t {
    var found: pid_t?
    try eventually("a process named \(name)") {
      found = descendants.first { Files.text("/proc/\($0)/comm")?.trimmed == name }
      return found != nil
    }
    return found ?? child.pid
  }

  package func signal(_ number: Int32, to name: String? = nil) throws {
    guard let name else { return status == nil ? child.signal(number) : () }
    let pid = try process(named: name)
    kill(pid, number)
    if number == SIGSTOP {
      try eventually("\(name) stopping") { Files.text("/proc/\(pid)/stat")?.contains(") T ") == true }
    }
    // nsenter stops along with its child, and has to be continued too.
    if number == SIGCONT { child.signal(SIGCONT) }
  }

  package var terminalEchoes: Bool {
    var settings = termios()
    tcgetattr(theirs.number, &settings)
    return settings.c_lflag & tcflag_t(ECHO | ICANON | ISIG) == tcflag_t(ECHO | ICANON | ISIG)
  }
}
