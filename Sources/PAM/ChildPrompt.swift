import WhorlCSystem

/// The host's own password prompt, run in a child process. A PAM conversation blocks and cannot be cancelled, but a
/// process can be killed. Because the host's own code asks, `sudo -S`, `-A` and `-p` work as they do without Whorl.
final class ChildPrompt {
  private let pid: pid_t
  private let channel: Channel
  private var hasEnded = false
  private var bytesReadAtPrompt: Int?

  enum State {
    case waiting, cancelled
    /// The child exited without sending a reply: it crashed, or was killed.
    case died
    case answered(SecretBytes)
  }

  /// Forks the child, which calls `ask` and sends the answer back. Returns nil if the child cannot be started.
  init?(host: Host, ask: () -> SecretBytes?) {
    guard let (ours, theirs) = try? Descriptor.socketPair() else { return nil }
    let parent = getpid()
    pid = whorl_fork_unseen()
    guard pid >= 0 else { return nil }
    if pid == 0 {
      guard whorl_die_with_parent() == 0, getppid() == parent else { _exit(1) }
      let answer = ask()
      let message = answer.map { HelperMessage.secret($0) } ?? .refused(Refusal(.userCancel))
      Channel(theirs).send(message, until: Deadline(in: 5000))
      host.setPassword(nil)
      answer?.truncate(to: 0)
      _exit(0)
    }
    channel = Channel(ours)
  }

  var descriptor: Int32 { channel.socket.number }

  var state: State {
    do {
      switch try channel.receive() as HelperMessage? {
      case nil: return .waiting
      case .secret(let answer): return .answered(answer)
      default: return .cancelled
      }
    } catch {
      return .died
    }
  }

  /// True if the child has turned the terminal's echo off, to read a password from it. The echo alone proves nothing:
  /// in a pipeline, a pager may turn it off while `sudo -S` waits on its pipe. So the child must also have the terminal
  /// open. Pass `sharesTerminal` if the child was given this same terminal to ask on.
  func isReading(_ terminal: Terminal, sharesTerminal: Bool) -> Bool {
    guard !terminal.echoes else { return false }
    let childHasTerminal =
      sharesTerminal || isatty(STDIN_FILENO) == 1 || terminalsOpen(in: String(pid)) > terminalsOpen(in: "self")
    guard childHasTerminal else { return false }
    bytesReadAtPrompt = bytesRead
    return true
  }

  /// Kills the child. Returns true if it had read any keys from the terminal, or if that cannot be told.
  @discardableResult func end() -> Bool {
    guard !hasEnded else { return false }
    hasEnded = true
    kill(pid, SIGKILL)
    // Wait for the child's end of the socket to close, after which its count of bytes read is final. Read the count
    // before reaping the child, because that removes it from /proc.
    _ = waitForInput(on: [descriptor], until: Deadline(in: 1000), events: 0)
    let tookKeys = bytesRead.map { $0 != bytesReadAtPrompt } ?? true
    whorl_reap(pid)
    return tookKeys
  }

  private var bytesRead: Int? { procNumber("/proc/" + String(pid) + "/io", "rchar:") }
}
