import WhorlClient
import WhorlSystem
import WhorlWire

/// A prompt in a window, for a command that runs on a terminal.
///
/// The terminal says what the command is waiting for, and whatever is typed there is dropped, since it may well be the
/// password. Enter alone moves the prompt to the terminal, for a user who cannot see the window.
package final class WindowPrompt: SystemPrompt {
  package let thread = PromptThread()
  private let window: any AuthenticationPrompt
  private let terminalPath: String?

  /// `terminalPath` is another process's terminal; nil is the controlling one.
  package init(_ window: any AuthenticationPrompt, terminalPath: String? = nil) {
    self.window = window
    self.terminalPath = terminalPath
  }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    let wasShown = Mailbox<Bool>()
    thread.start { [window, terminalPath] commands in
      var notice = TerminalNotice(prompt: window, terminalPath: terminalPath, request: request, responder: responder)
      let isShown = notice.begin()
      wasShown.post(isShown)
      if isShown { notice.run(commands) }
    }
    return wasShown.wait()
  }
}

private struct TerminalNotice {
  private enum State {
    case waiting(Turn)
    case showing(Terminal, Turn)
    case over
  }

  private var prompt: any AuthenticationPrompt
  private let terminalPath: String?
  private let request: PromptRequest
  private let responder: PromptResponder
  private var state: State
  private var editor = LineEditor()
  /// Kept for the terminal's prompt, in case that takes over.
  private var latestEvent: ScanEvent?
  private var latestQuestion: PromptQuestion?

  init(prompt: any AuthenticationPrompt, terminalPath: String?, request: PromptRequest, responder: PromptResponder) {
    self.prompt = prompt
    self.terminalPath = terminalPath
    self.request = request
    self.responder = responder
    state = .waiting(Turn(atTerminal: terminalPath))
  }

  /// Shows the window, and returns false if it cannot be. The echo goes off first, since a window takes a moment to start.
  mutating func begin() -> Bool {
    if case .waiting(let turn) = state, turn.take(until: Deadline(in: 0)) { hideInput(in: turn) }
    guard prompt.begin(request, responder: responder) else {
      leaveTerminal()
      return false
    }
    writeNotice()
    return true
  }

  mutating func run(_ commands: Mailbox<PromptCommand>) {
    while true {
      switch commands.take() {
      case .show(let event):
        latestEvent = event
        prompt.show(event)
      case .ask(let question):
        latestQuestion = question
        prompt.ask(question)
      case .end(let succeeded):
        prompt.end(succeeded: succeeded)
        return leaveTerminal()
      case nil: attendToTerminal(untilInputOn: commands.descriptor)
      }
    }
  }

  private mutating func attendToTerminal(untilInputOn other: Int32) {
    switch state {
    case .waiting(let turn):
      guard turn.take(orInputOn: other) else { return }
      hideInput(in: turn)
      writeNotice()
    case .showing(let terminal, _):
      let keys = terminal.descriptor.number
      if waitForInput(on: [other, keys], until: nil) == [keys] { take(terminal.readKey()) }
    case .over: _ = waitForInput(on: [other], until: nil)
    }
  }

  private mutating func hideInput(in turn: Turn) {
    // Leave a terminal alone that does not echo. A program such as an editor is drawing on it, and reading its keys.
    guard let terminal = Terminal(otherOrOwn: terminalPath), terminal.echoes else { return state = .over }
    terminal.hideInput(keepingSignals: false)
    state = .showing(terminal, turn)
  }

  private func writeNotice() {
    guard case .showing(let terminal, _) = state else { return }
    let ways = [tr("Answer in the window."), tr("Enter: ask here"), tr("Ctrl-C: %1", request.cancelTitle)]
    terminal.write((request.lines + [ways.joined(separator: "   ")]).joined(separator: "\n  ") + "\n")
  }

  private mutating func take(_ key: UInt8?) {
    switch editor.take(key) {
    case .none: break
    case .entered(let line): if line.isEmpty { moveToTerminal() }
    case .cancelled:
      editor = LineEditor()
      leaveTerminal()
      responder.cancel()
    }
  }

  private mutating func moveToTerminal() {
    guard let terminalPrompt = TerminalPrompt(path: terminalPath) else { return }
    prompt.end(succeeded: false)
    responder.setInFront(false)
    leaveTerminal()
    prompt = terminalPrompt
    _ = prompt.begin(request, responder: responder)
    if case .fingerStopped = latestEvent, let latestEvent { prompt.show(latestEvent) }
    if let latestQuestion { prompt.ask(latestQuestion) }
  }

  private mutating func leaveTerminal() {
    if case .showing(let terminal, _) = state {
      if !editor.isEmpty || terminal.hasInput { terminal.swallowRestOfLine() }
      terminal.restore(discardingInput: true)
    }
    state = .over
  }
}
