import CPAM
import CSystem

extension Attempt {
  /// One prompt, and a finger or the password, whichever comes first.
  func together() -> Int32 {
    let obstacle = daemon.plan.obstacle
    let mayPass = obstacle.map { $0.cause.isAbsence || $0.cause.isReaderTrouble || $0.cause == .screenLocked } ?? true
    let mustBeTold =
      obstacle.map { $0.outcome == .lockout || $0.cause == .storageFailure || $0.cause == .damagedPrints } ?? false
    // polkit's agent draws the prompt, wherever the helper's own terminal may be.
    let terminal = host.isPolkit ? nil : Terminal()
    guard mayPass || mustBeTold, !host.hasPassword, host.isPolkit || terminal?.echoes == true else {
      return leaveToPassword(after: obstacle)
    }

    let signals = SignalWatch(SignalWatch.endings)
    defer { signals.finish() }
    var race = Race(attempt: self, terminal: terminal, signals: signals)
    // Enter alone starts the reader again. Only a script would do so this often.
    for _ in 0..<100 {
      switch race.run() {
      case .matched: return matched()
      case .cancelled: return PAM_CONV_ERR
      case .impossible: return leaveToPassword(after: nil)
      case .answered(let password): if !password.isEmpty || !race.hasSpoken { return typed(password) }
      }
    }
    return PAM_CONV_ERR
  }
}

/// The host's prompt and the reader, side by side.
private struct Race {
  let attempt: Attempt
  let terminal: Terminal?
  let signals: SignalWatch
  /// The person has been told of the reader, so an empty answer is meant for it and is not a wrong password.
  private(set) var hasSpoken = false
  private var line: StatusLine?
  private var showsSetback = false

  init(attempt: Attempt, terminal: Terminal?, signals: SignalWatch) {
    (self.attempt, self.terminal, self.signals) = (attempt, terminal, signals)
  }

  enum End {
    case matched, cancelled, impossible
    case answered(SecretBytes)
  }

  private var daemon: DaemonLink { attempt.daemon }

  mutating func run() -> End {
    let offersFinger = terminal == nil && daemon.plan.obstacle == nil
    guard
      let prompt = ChildPrompt(host: attempt.host, prompt: offersFinger ? tr("Fingerprint or password:") + " " : nil)
    else {
      return .impossible
    }
    (line, showsSetback) = (terminal.map { StatusLine(on: $0) }, false)
    let (end, hasStarted) = compete(with: prompt)
    daemon.stopScan()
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
    if wasCutShort, tookKeys && hasStarted || terminal.hasInput { terminal.swallowRestOfLine() }
    terminal.restore(discardingInput: true)
    if wasCutShort { terminal.write("\n") }
    return end
  }

  /// The reader starts only once the prompt is seen to read the terminal. A password that comes from a pipe or from an
  /// askpass program therefore never races a finger, which would leave it unread for the command.
  private mutating func compete(with prompt: ChildPrompt) -> (End, hasStarted: Bool) {
    var (hasStarted, looks) = (false, 0)
    while true {
      if !hasStarted, terminal.map(prompt.isReading) ?? true {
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
      case .waiting: break
      }
      while let news = daemon.news() {
        switch news {
        case .verdict(.match): return (.matched, true)
        case .verdict(.refused(let refusal)): show(refusal)
        case .progress(let progress): show(progress)
        case .alive: break
        }
      }
    }
  }

  /// Until the reader has been offered, its absence is nobody's concern: a shut lid shows the plain password prompt.
  private mutating func show(_ progress: Progress) {
    switch progress {
    case .ready: if !showsSetback { say(attempt.withReason(progress.messageBesidePassword)) }
    case .paused:
      showsSetback = false
      if hasSpoken { say(progress.messageBesidePassword) }
    case .hint, .miss, .stage:
      showsSetback = true
      say(progress.messageBesidePassword)
    }
  }

  private mutating func show(_ refusal: Refusal) {
    switch refusal.cause {
    case _ where refusal.outcome == .lockout, .storageFailure, .damagedPrints, .printLost: say(refusal.message)
    case .triesUsed: say(tr("No match. Type your password, or press Enter to try a finger again."))
    default: if hasSpoken { say(tr("The reader is off. Type your password, or press Enter to use a finger.")) }
    }
  }

  private mutating func say(_ text: String) {
    hasSpoken = true
    if line == nil { attempt.host.tell(text) } else { line?.show(text) }
  }
}
