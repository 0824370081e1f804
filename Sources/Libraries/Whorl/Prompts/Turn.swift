import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The right to use something that only one prompt can at a time, such as a terminal. It is a lock on a file, so it
/// holds between programs too, and ends when this object is released or its process ends.
package final class Turn: Sendable {
  private let file: Descriptor?

  /// With no file to lock, the turn is always free.
  private init(locking file: Descriptor?) { self.file = file }

  /// `path` is a terminal's own path in /dev, or nil for the controlling terminal.
  convenience init(atTerminal path: String?) {
    // Never lock /dev/tty, which is one file for every terminal of every user. Where the real one cannot be opened, as
    // after su, this process's folder in /proc at least keeps its own prompts apart.
    let own = (try? Files.read("/proc/self/stat")).flatMap { ProcessState(pid: getpid(), stat: $0[...]) }
    let paths = [path ?? own?.terminalPath, "/proc/self"].compactMap { $0 }
    self.init(locking: paths.lazy.compactMap { try? Descriptor(open: $0, O_RDONLY | O_NONBLOCK) }.first)
  }

  package convenience init(named name: String, in environment: [String]) {
    let path = ownRuntimeFolder(in: environment).map { "\($0)/\(name).lock" }
    self.init(locking: path.flatMap { try? Descriptor(open: $0, O_RDONLY | O_CREAT, mode: 0o600) })
  }

  deinit {
    // Unlock explicitly, since a child that the program has forked may hold a copy of the descriptor.
    if let file { flock(file.number, LOCK_UN) }
  }

  /// Waits for the turn. Returns false, without it, as soon as the descriptor `other` has input or the deadline passes.
  package func take(orInputOn other: Int32 = -1, until deadline: Deadline? = nil) -> Bool {
    while let file, flock(file.number, LOCK_EX | LOCK_NB) != 0, Errno.last.code == EWOULDBLOCK {
      guard deadline?.hasPassed != true, waitForInput(on: [other], until: Deadline(in: 50)).isEmpty else {
        return false
      }
    }
    return true
  }
}

/// `$XDG_RUNTIME_DIR/whorl`, which is made if need be. Nil if that variable names another user's folder, as under su.
func ownRuntimeFolder(in environment: [String]) -> String? {
  var status = stat()
  guard let runtime = environment.value(of: "XDG_RUNTIME_DIR"), stat(runtime, &status) == 0, status.st_uid == geteuid(),
    (try? Files.makeFolder(runtime + "/whorl", synced: false)) != nil
  else { return nil }
  return runtime + "/whorl"
}

extension Mailbox<PromptCommand> {
  /// Waits for a turn. Returns false if the request ends first. The daemon sends nothing else before the prompt is in
  /// front, but a prompt that takes over from another does get that one's news, which this keeps in `earlier`.
  func wait(for turn: Turn, keeping earlier: inout [PromptCommand]) -> Bool {
    while !turn.take(orInputOn: descriptor) {
      guard let command = take() else { continue }
      if case .end = command { return false }
      earlier.append(command)
    }
    return true
  }

  func waitForEnd() { while true { if case .end = wait() { return } } }
}
