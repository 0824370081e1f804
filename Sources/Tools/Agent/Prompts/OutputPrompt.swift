import Synchronization
import Whorl
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The prompt of last resort. It writes text and reads no input, so it can take only a finger.
final class OutputPrompt: AuthenticationPrompt {
  /// The console to write to, or nil to write to standard error.
  private let console: Terminal?
  private let responder = Mutex<PromptResponder?>(nil)

  /// An agent that was started on a terminal writes there. Nobody looks for a prompt in a log, so any other writes to the
  /// text console that is showing. It can open that console only while its user is logged in there; otherwise this
  /// returns nil.
  init?(mayUseConsole: Bool) {
    guard isatty(STDERR_FILENO) == 0 else {
      console = nil
      return
    }
    guard mayUseConsole, let showing = Terminal.showingConsole else { return nil }
    console = showing
  }

  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    self.responder.withLock { $0 = responder }
    for line in request.lines { write(line) }
    return true
  }

  func show(_ event: ScanEvent) { write(event.withoutOfferOfPassword.message) }

  func ask(_ question: PromptQuestion) {
    if !question.fingerWillDo { responder.withLock { $0 }?.fail(with: Refusal(.notInteractive)) }
  }

  func end(succeeded: Bool) {}

  /// On a console, ends the line with CR LF, since the program there may have turned off the translation of line ends.
  private func write(_ line: String) { if let console { console.write(line + "\r\n") } else { printError(line) } }
}

extension Terminal {
  /// The text console that is on the screen. It can be opened only while the agent's user is logged in there.
  static var showingConsole: Terminal? {
    Files.text("/sys/class/tty/tty0/active").flatMap { Terminal(path: "/dev/" + $0.trimmed) }
  }
}
