import Whorl
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// pinentry-whorl. It passes gpg-agent's commands to the usual pinentry, but answers a request for a key's passphrase from
/// the vault if it can.
///
/// gpg-agent never says that a passphrase was right. It asks again after a wrong one, and otherwise says BYE.
final class PinentrySession {
  static let programName = "pinentry-whorl"
  /// After this many answers, gpg-agent says BYE even to a wrong one.
  private static let agentsTries = 3

  private let agent = AssuanStream(input: STDIN_FILENO, output: STDOUT_FILENO)
  private let usual: UsualPinentry
  private let environment: [String]
  private var request = PassphraseRequest()
  private var owner: HeldProcess?
  private var answers = 0
  /// The secret that the first answer came from.
  private var released: ItemInfo?
  /// The latest answer, if the user has typed it.
  private var typed: SecretBytes?

  init(arguments: [String]) throws {
    whorl_ignore_signal(SIGPIPE)
    usual = try UsualPinentry(arguments: arguments)
    let display = arguments.drop { $0 != "--display" }.dropFirst().first.map { ["DISPLAY=" + $0] }
    environment = (display ?? []) + Subprocess.environment
  }

  func run() throws {
    // When gpg ends, gpg-agent 2.4 sends SIGINT. Dying of it would leave gpg's terminal without echo.
    onFirstSignal(of: [SIGINT]) { Self.closePromptAndExit() }
    guard passReplies() else { return }
    while let command = agent.receive() {
      request.note(command)
      switch command.keyword {
      case "BYE":
        try offerToKeep()
        return agent.send(AssuanLine("OK"))
      // gpg-agent sends its signals to this process id.
      case "GETINFO" where command.text == "pid": reply(with: SecretBytes(String(getpid()).utf8))
      case "GETPIN": guard givePassphrase(for: command) else { return }
      // A comment or an empty line gets no reply.
      case let keyword where keyword.isEmpty || keyword.hasPrefix("#"): break
      default:
        usual.stream.send(command)
        guard passReplies() else { return }
      }
    }
  }

  private var kept: KeptPassphrase? {
    request.keygrip.map { KeptPassphrase(keygrip: $0, for: request.owner, environment: environment) }
  }

  private func reply(with value: SecretBytes) {
    for line in AssuanLine.data(value) + [AssuanLine("OK")] { agent.send(line) }
  }

  /// Returns false if one of the two sides has gone.
  private func givePassphrase(for command: AssuanLine) -> Bool {
    let wasRefused = exchange(&request.wasRefused, with: false)
    if answers == 0 {
      exitWithOwner()
      // Wait for an offer that is open. gpg-agent starts the next pinentry meanwhile, for a request that was waiting.
      if kept?.isTouchPossible == true { _ = takeOfferTurn() }
    }
    answers += 1
    typed = nil
    // The key has another passphrase now. Delete the old one at once, since the user may cancel what follows.
    if wasRefused, answers == 2, let released { try? kept?.forget(released) }
    if answers == 1, !wasRefused, let kept, kept.isTouchPossible, let (info, passphrase) = kept.release() {
      released = info
      reply(with: passphrase)
      return true
    }
    guard owner?.hasEnded != true, !KeptPassphrase.wasCancelled else { return false }
    // Keep the usual pinentry from saving a kept passphrase in the desktop's keyring, where it would need no touch.
    if kept?.wasAccepted == true { usual.set(["SETKEYINFO": "--clear"]) }
    usual.stream.send(command)
    let answer = SecretBytes()
    var isTyped = true
    let isAlive = passReplies { line in
      if line.keyword == "D" { answer.append(contentsOf: line.payload) }
      if line.keyword == "ERR" || (line.keyword == "S" && line.text == "PASSWORD_FROM_CACHE") { isTyped = false }
    }
    if isTyped, !answer.isEmpty { typed = answer }
    return isAlive
  }

  /// Copies the usual pinentry's replies to one command, and gpg-agent's answers to its inquiries. Returns false if one of
  /// the two has gone.
  private func passReplies(noting note: (AssuanLine) -> Void = { _ in }) -> Bool {
    while let line = usual.stream.receive() {
      note(line)
      agent.send(line)
      if line.isFinal { return true }
      if line.keyword == "INQUIRE", !passAnswerToInquiry() { return false }
    }
    return false
  }

  private func passAnswerToInquiry() -> Bool {
    while let answer = agent.receive() {
      usual.stream.send(answer)
      if ["END", "CAN"].contains(answer.keyword) { return true }
    }
    return false
  }

  /// When gpg ends, gpg-agent 2.2 leaves its pinentry running. A prompt would then read what is typed for the shell.
  private func exitWithOwner() {
    owner = request.owner.flatMap(HeldProcess.init(_:))
    guard let owner else { return }
    startThread {
      owner.waitForEnd()
      Self.closePromptAndExit()
    }
  }

  private static func closePromptAndExit() {
    // Leave the prompt time to restore the terminal.
    if KeptPassphrase.cancelPrompt() { _ = waitForInput(on: [], until: Deadline(in: 500)) }
    _exit(0)
  }

  private func takeOfferTurn() -> Turn {
    let turn = Turn(named: "gpg-offer", in: environment)
    _ = turn.take(until: Deadline(in: 120_000))
    return turn
  }

  private func offerToKeep() throws {
    guard let typed, answers < Self.agentsTries, !request.wasRefused, let kept else { return }
    let turn = takeOfferTurn()
    defer { withExtendedLifetime(turn) {} }
    // A passphrase that was kept, and has changed, is replaced without a question.
    if released == nil || !kept.wasAccepted {
      guard !kept.wasDeclined, kept.isTouchPossible, !kept.exists else { return }
      let question = tr(
        "Keep the passphrase of %1 behind a touch? By default, your login password releases it too.", request.keyName)
      guard let isWanted = usual.confirm(question, yes: tr("_Keep"), no: tr("Ne_ver")) else { return }
      guard isWanted else { return try kept.decline() }
    }
    do { try kept.keep(typed, ofKey: request.keyName) } catch {
      if error.cause != .userCancel { usual.tell(tr("The passphrase has not been kept. %1", error.message)) }
    }
  }
}
