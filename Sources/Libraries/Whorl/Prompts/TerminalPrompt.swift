import WhorlClient
import WhorlSystem
import WhorlWire

/// The prompt on a terminal. It never touches standard input or output. Prompts on one terminal take turns.
package final class TerminalPrompt: SystemPrompt {
  package let thread = PromptThread()
  private let path: String?

  /// `path` is another process's terminal; nil is the controlling one.
  package init?(path: String? = nil) {
    self.path = path
    guard Terminal(otherOrOwn: path) != nil else { return nil }
  }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    responder.holdReaderBack()
    thread.start { [path] commands in
      let turn = Turn(atTerminal: path)
      var earlier: [PromptCommand] = []
      guard commands.wait(for: turn, keeping: &earlier) else { return }
      defer { withExtendedLifetime(turn) {} }
      // Open the terminal only now, because the prompt before this one had changed its settings.
      guard let terminal = Terminal(otherOrOwn: path) else {
        responder.fail(with: Refusal(.notInteractive))
        return commands.waitForEnd()
      }
      terminal.hideInput(keepingSignals: false)
      var screen = Screen(terminal: terminal, request: request, responder: responder, line: StatusLine(on: terminal))
      screen.run(commands, after: earlier[...])
    }
    return true
  }
}

extension Terminal {
  /// Opens the terminal at `path`, or the controlling one for nil.
  convenience init?(otherOrOwn path: String?) { if let path { self.init(path: path) } else { self.init() } }
}

private struct Screen {
  let terminal: Terminal
  let request: PromptRequest
  let responder: PromptResponder
  var line: StatusLine
  var status = StatusText()
  var editor = LineEditor()
  var question: PromptQuestion?
  var isLineOpen = false
  var isHungUp = false

  mutating func run(_ commands: Mailbox<PromptCommand>, after earlier: ArraySlice<PromptCommand>) {
    var earlier = earlier
    let ways = (request.fallbackTitle.map { [tr("Enter: %1", $0)] } ?? []) + [tr("Ctrl-C: %1", request.cancelTitle)]
    terminal.write((request.lines + [ways.joined(separator: "   ")]).joined(separator: "\n  ") + "\n")
    responder.setInFront(true)
    while true {
      switch earlier.popFirst() ?? commands.take() {
      case .show(let event): if status.update(with: event) { line.show(status.text) }
      case .ask(let asked): ask(asked)
      case .end: return finish()
      case nil:
        let keys = isHungUp ? -1 : terminal.descriptor.number
        if waitForInput(on: [commands.descriptor, keys], until: nil) == [keys] { take(terminal.readKey()) }
      }
    }
  }

  private mutating func ask(_ asked: PromptQuestion) {
    let isShowing = isLineOpen && question?.text == asked.text
    question = asked
    guard !isShowing else { return }
    closeLine()
    terminal.write((asked.problem.map { $0 + "\n" } ?? "") + asked.text.trimmed + " ")
    isLineOpen = true
  }

  private mutating func take(_ key: UInt8?) {
    isHungUp = key == nil
    switch editor.take(key, echo: isLineOpen && question?.isSecret == false ? terminal : nil) {
    case .none: break
    case .cancelled:
      editor = LineEditor()
      responder.cancel()
    case .entered(let text):
      guard question != nil else { return request.fallbackTitle == nil ? () : responder.fallBack() }
      closeLine()
      responder.inbox.post(.answer(text))
    }
  }

  private mutating func closeLine() {
    guard isLineOpen else { return }
    isLineOpen = false
    terminal.write("\n")
    line = StatusLine(on: terminal)
  }

  private mutating func finish() {
    if !isHungUp, !editor.isEmpty || terminal.hasInput { terminal.swallowRestOfLine() }
    closeLine()
    terminal.restore(discardingInput: true)
  }
}
