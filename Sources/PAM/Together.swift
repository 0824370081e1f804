import WhorlCPAM
import WhorlCSystem

extension Attempt {
  /// Runs the mode `together`: shows one prompt, and takes a finger or the password, whichever comes first.
  func together() -> Int32 {
    let obstacle = daemon.plan.obstacle
    let mayPass = obstacle.map { $0.cause.isTemporary || $0.cause.isReaderTrouble || $0.cause == .screenLocked } ?? true
    guard mayPass || obstacle?.cause.needsAttention == true else { return leaveToPassword(after: obstacle) }
    // The terminal stays nil when polkit's dialog draws the prompt.
    let terminal: Terminal?
    if host.isPolkit {
      switch PolkitAgent(helperFor: daemon.origin.agent) {
      case .dialog: terminal = nil
      case .text(let shared): terminal = shared
      case .textOutOfReach: return askFirst()
      }
    } else {
      terminal = Terminal()
      guard terminal?.echoes == true else { return leaveToPassword(after: obstacle) }
    }

    // Fall back to the password only after `race` has returned, because the host's signal mask must be restored before
    // the host shows a prompt.
    return race(on: terminal) ?? leaveToPassword(after: nil)
  }

  /// Runs the host's prompt and the reader side by side. Returns nil if the prompt's child process could not be
  /// started, or has died.
  private func race(on terminal: Terminal?) -> Int32? {
    let signals = SignalWatch(SignalWatch.endings)
    defer { signals.finish() }
    var race = Race(attempt: self, terminal: terminal, signals: signals)
    // Enter alone starts the reader again. Stop after 100 rounds, which only a script would reach.
    for _ in 0..<100 {
      switch race.run() {
      case .matched:
        recordSudosLecture()
        return matched()
      case .cancelled: return statusOfCancel
      case .noPrompt: return nil
      case .answered(let password):
        recordSudosLecture()
        if !password.isEmpty || !race.hasSpoken { return typed(password) }
      }
    }
    return statusOfCancel
  }

  /// What to return when the prompt was cancelled: usually `PAM_CONV_ERR`. But only the child has seen the Ctrl-D or
  /// the time-out, so sudo-rs would ask again, and so would the next module after a `sufficient` line. There the status
  /// is `PAM_INCOMPLETE`, which ends any stack at once, and the host with it.
  ///
  /// login never gets `PAM_INCOMPLETE`. It would go on with another user, for whom libpam would skip every rule above
  /// this module's.
  private var statusOfCancel: Int32 {
    let wouldAskAgain = host.isSudoRs || daemon.plan.stackIgnoresCancel
    return wouldAskAgain && !host.isLogin ? PAM_INCOMPLETE : PAM_CONV_ERR
  }

  /// Creates the empty file in which sudo records that it has given a user its one-time lecture. sudo gave the lecture
  /// in the child process, so the parent does not know of it, and would lecture at every prompt. The file is named for
  /// the user; newer versions of sudo rename it to the uid.
  private func recordSudosLecture() {
    guard host.isOriginalSudo else { return }
    for folder in ["/var/lib/sudo/lectured/", "/var/db/sudo/lectured/"]
    where access(folder + String(getuid()), F_OK) != 0 {
      _ = try? Descriptor(open: folder + daemon.origin.user, O_WRONLY | O_CREAT | O_EXCL, mode: 0o600)
    }
  }
}

/// The host's prompt and the reader, side by side.
private struct Race {
  private enum Shown {
    case nothing, status
    /// A hint or a miss is showing. It stays in view when the reader says, a moment later, that it is ready again.
    case hintOrMiss
  }

  let attempt: Attempt
  let terminal: Terminal?
  let signals: SignalWatch
  private var shown = Shown.nothing
  private var line: StatusLine?

  init(attempt: Attempt, terminal: Terminal?, signals: SignalWatch) {
    self.attempt = attempt
    self.terminal = terminal
    self.signals = signals
  }

  enum End {
    case matched, cancelled
    /// The child could not be started, or has died. The rest of the stack has to ask for the password.
    case noPrompt
    case answered(SecretBytes)
  }

  /// True once the user has been told of the reader. An empty answer then asks for another scan, and is not a wrong
  /// password.
  var hasSpoken: Bool { shown != .nothing }

  private var daemon: DaemonLink { attempt.daemon }

  mutating func run() -> End {
    guard let prompt = ChildPrompt(host: attempt.host, ask: ask) else { return .noPrompt }
    line = terminal.map { StatusLine(on: $0) }
    if hasSpoken { shown = .status }
    let (end, hasStarted) = compete(with: prompt)
    daemon.hangUp()
    let tookKeys = prompt.end()
    guard let terminal else { return end }

    if case .answered = end {
      terminal.restore(discardingInput: false)
      return end
    }
    guard hasStarted || !terminal.echoes else { return end }
    let wasCutShort = !terminal.echoes
    terminal.hideInput(keepingSignals: true)
    if case .matched = end { line?.show(tr("Fingerprint recognised.")) }
    let hasPartialPassword = (tookKeys && hasStarted) || terminal.hasInput
    if wasCutShort, hasPartialPassword { terminal.swallowRestOfLine() }
    terminal.restore(discardingInput: true)
    if wasCutShort { terminal.write("\n") }
    return end
  }

  /// Asks for the password. Runs in the child process.
  private func ask() -> SecretBytes? {
    signals.restoreInChild()
    let host = attempt.host
    guard host.isPolkit else { return host.askForPassword() }
    let prompt = (daemon.plan.obstacle == nil ? tr("Fingerprint or password:") : tr("Password:")) + " "
    guard let terminal else { return host.askForPassword(prompt: prompt) }
    return terminal.askForPassword(prompt: prompt)
  }

  /// Waits for an answer, a match or a signal, whichever comes first. The reader starts only once the prompt is seen to
  /// read the terminal. If a finger could win against a password from a pipe or an askpass program, that password would
  /// be left unread, for the command to get.
  private mutating func compete(with prompt: ChildPrompt) -> (End, hasStarted: Bool) {
    var hasStarted = false
    var looks = 0
    while true {
      if !hasStarted, terminal.map({ prompt.isReading($0, sharesTerminal: attempt.host.isPolkit) }) ?? true {
        hasStarted = true
        do { try daemon.startScan(attempt.scanOptions(timeout: 0, waits: true)) } catch { show(error) }
      }
      looks += hasStarted ? 0 : 1
      let nextLook = hasStarted || looks > 150 ? nil : Deadline(in: looks < 50 ? 1 : 50)
      let ready = waitForInput(on: [signals.descriptor, prompt.descriptor, daemon.descriptor], until: nextLook)
      if ready.contains(signals.descriptor) { return (.cancelled, hasStarted) }
      switch prompt.state {
      case .answered(let password): return (.answered(password), hasStarted)
      case .cancelled: return (.cancelled, hasStarted)
      // Ctrl-C kills the child too, and can reach it before this process. So wait a moment for the signal before
      // treating the death as a crash.
      case .died: return (signals.arrives(within: 20) ? .cancelled : .noPrompt, hasStarted)
      case .waiting: break
      }
      while let news = daemon.news() {
        switch news {
        case .matched: return (.matched, true)
        case .refused(let refusal): show(refusal)
        case .progress(let progress): show(progress)
        case .alive: break
        }
      }
    }
  }

  /// Shows the scan's progress. A pause is mentioned only if the user has already been told of the reader, so that a
  /// laptop with a shut lid shows the plain password prompt.
  private mutating func show(_ progress: Progress) {
    switch progress {
    case .ready: if shown != .hintOrMiss { say(attempt.withReason(progress.messageBesidePassword)) }
    case .paused:
      if hasSpoken { say(progress.messageBesidePassword) }
    case .hint, .miss, .stage:
      say(progress.messageBesidePassword)
      shown = .hintOrMiss
    }
  }

  private mutating func show(_ refusal: Refusal) {
    // Offer Enter for another scan only on a terminal, because a dialog does not pass on an empty answer.
    switch (refusal.cause, terminal) {
    case _ where refusal.cause.needsAttention: say(refusal.message)
    case (.triesUsed, nil): say(tr("No match. Type your password."))
    case (.triesUsed, _): say(tr("No match. Type your password, or press Enter to try a finger again."))
    case _ where !hasSpoken: break
    case (_, nil): say(tr("The reader is off. Type your password."))
    default: say(tr("The reader is off. Type your password, or press Enter to use a finger."))
    }
  }

  private mutating func say(_ text: String) {
    shown = .status
    if line == nil { attempt.host.tell(text) } else { line?.show(text) }
  }
}
