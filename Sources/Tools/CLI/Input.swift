import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

func readLine(_ prompt: String, on terminal: Terminal, hidden: Bool, limit: Int = Limits.passwordBytes) throws(Refusal)
  -> SecretBytes
{
  terminal.hideInput(keepingSignals: false)
  terminal.write(prompt + " ")
  defer {
    terminal.write("\n")
    terminal.restore(discardingInput: false)
  }
  var editor = LineEditor(limit: limit)
  while true {
    switch editor.take(terminal.readKeyUnlessStopped(), echo: hidden ? nil : terminal) {
    case .none: break
    case .cancelled: throw Refusal(.userCancel)
    case .entered(let line): return line
    }
  }
}

/// Reads hidden input like `readLine`, but takes every line of a paste, since the shell would run any lines that were
/// left unread.
///
/// Several lines are returned as they were pasted, without the Enter that the user presses after them.
func readPastedText(_ prompt: String, on terminal: Terminal, limit: Int) throws(Refusal) -> SecretBytes {
  terminal.hideInput(keepingSignals: false)
  terminal.write(prompt + " ")
  defer {
    terminal.write("\n")
    terminal.restore(discardingInput: true)
  }
  func inputComes(within milliseconds: Int) -> Bool {
    !waitForInput(on: [terminal.descriptor.number], until: Deadline(in: milliseconds)).isEmpty
  }
  let text = SecretBytes()
  var editor = LineEditor(limit: limit)
  var lineCount = 0
  var followsPause = false
  while true {
    let isPartOfPaste = !followsPause && inputComes(within: 20)
    followsPause = false
    switch editor.take(terminal.readKeyUnlessStopped()) {
    case .none: break
    case .cancelled: throw Refusal(.userCancel)
    case .entered(let line):
      if !line.isEmpty { lineCount += 1 }
      if text.count <= limit { text.append(contentsOf: line) }
      followsPause = !inputComes(within: 20)
      let goesOn = inputComes(within: isPartOfPaste || lineCount > 1 ? 1000 : 200)
      if goesOn || isPartOfPaste, text.count <= limit { text.append(0x0A) }
      if goesOn { continue }
      return lineCount > 1 ? text : SecretBytes(text.drop { $0 == 0x0A }.prefix { $0 != 0x0A })
    }
  }
}

extension Terminal {
  /// Reads a key, but returns nil for Ctrl-Z and Ctrl-\, which cancels the prompt. A user who presses those expects to
  /// be back in the shell, and their next command must not become the answer.
  fileprivate func readKeyUnlessStopped() -> UInt8? { readKey().flatMap { $0 == 0x1A || $0 == 0x1C ? nil : $0 } }
}

/// Reads to the end, or until it has more than `limit` bytes.
func readStandardInput(limit: Int) throws -> SecretBytes {
  let input = SecretBytes()
  do {
    while input.count <= limit, try Errno.check({ input.append(upTo: 4096) { read(STDIN_FILENO, $0, 4096) } }) > 0 {}
  } catch {
    throw Failure(tr("Standard input cannot be read: %1.", error.text))
  }
  return input
}

/// Puts a question of the password stack to the user. With no terminal, each answer is a line of standard input.
func converse(_ question: Question) throws(Refusal) -> SecretBytes? {
  let text = question.label.trimmed
  guard question.style != .notice else {
    printError(text)
    return nil
  }
  if let terminal = Terminal() { return try readLine(text, on: terminal, hidden: question.isSecret) }
  var editor = LineEditor()
  var key = 0 as UInt8
  while isatty(STDIN_FILENO) == 0, read(STDIN_FILENO, &key, 1) == 1 {
    if key != 0x0D, case .entered(let line) = editor.take(key) { return line }
  }
  if !editor.isEmpty, case .entered(let line) = editor.take(0x0A) { return line }
  // Name the question that got no answer. A script's author expects to supply the login password, but perhaps not an
  // answer to one of the daemon's own questions.
  if question.topic != nil { printError(tr("Standard input has no line left for “%1”", text)) }
  throw Refusal(.notInteractive)
}

/// Puts the terminal back as it was if a signal ends the program in the middle of a prompt.
func restoreTerminalOnSignals() {
  guard let terminal = Terminal() else { return }
  onFirstSignal(of: [SIGINT, SIGQUIT, SIGTERM, SIGHUP].filter { whorl_signal_is_ignored($0) == 0 }) {
    if Terminal()?.echoes == false { terminal.restore(discardingInput: true) }
  }
}

/// Runs `action` on a thread of its own when one of the signals comes, and then lets that signal take its usual effect.
/// Call it before starting other threads, which would not have the signals blocked.
func onFirstSignal(of numbers: [Int32], _ action: @escaping @Sendable () -> Void) {
  var signals = sigset_t()
  for number in numbers { sigaddset(&signals, number) }
  pthread_sigmask(SIG_BLOCK, &signals, nil)
  startThread { [signals] in
    var signals = signals
    var number = SIGTERM
    sigwait(&signals, &number)
    action()
    pthread_sigmask(SIG_UNBLOCK, &signals, nil)
    raise(number)
  }
}
