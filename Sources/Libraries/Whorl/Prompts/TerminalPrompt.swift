import Synchronization
import WhorlClient
import WhorlSystem
import WhorlWire

/// The prompt on a terminal. It never touches standard input or output.
package final class TerminalPrompt: SystemPrompt {
  /// Lets one prompt use a terminal at a time. A newer prompt ends the older one, and then waits for `token`, which the
  /// older one posts once it has restored the terminal.
  private struct Use {
    var newest: PromptResponder
    let token = Mailbox<Void>()

    init(by first: PromptResponder) {
      newest = first
      token.post(())
    }
  }

  private static let uses = Mutex<[String?: Use]>([:])

  package let thread = PromptThread()
  private let path: String?

  /// `path` is another process's terminal; nil is the controlling one.
  package init?(path: String? = nil) {
    self.path = path
    guard open() != nil else { return nil }
  }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    let token = Self.uses.withLock { uses in
      uses[path]?.newest.fail(with: Refusal(.superseded))
      var use = uses[path] ?? Use(by: responder)
      use.newest = responder
      uses[path] = use
      return use.token
    }
    token.wait()
    guard let terminal = open() else {
      token.post(())
      return false
    }
    terminal.hideInput(keepingSignals: false)
    thread.start { commands in
      var screen = Screen(terminal: terminal, request: request, responder: responder, line: StatusLine(on: terminal))
      screen.run(commands)
      token.post(())
    }
    return true
  }

  private func open() -> Terminal? { if let path { Terminal(path: path) } else { Terminal() } }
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

  mutating func run(_ commands: Mailbox<PromptCommand>) {
    let ways = (request.fallbackTitle.map { [tr("Enter: %1", $0)] } ?? []) + [tr("Ctrl-C: %1", request.cancelTitle)]
    terminal.write((request.lines + [ways.joined(separator: "   ")]).joined(separator: "\n  ") + "\n")
    while true {
      switch commands.take() {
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
