import WhorlCSystem

/// Whether the user has been asked to touch the reader.
private enum Invitation { case notGiven, given, withdrawn }

extension Attempt {
  /// Waits for a finger with no prompt open. Returns nil for a match, and otherwise why there was none.
  ///
  /// If a password prompt follows, the reader has to be ready by `readyBy`, and Ctrl-C only skips to that prompt.
  func scanAlone(_ scan: ScanOptions, readyBy: Deadline? = nil) -> Refusal? {
    // Hide the terminal's input during the scan, so that a password typed too early neither shows nor reaches the
    // shell.
    let terminal = host.canPromptInChild && !host.isPolkit ? Terminal() : nil
    let signals = SignalWatch(terminal == nil ? [SIGINT] : SignalWatch.endings)
    terminal?.hideInput(keepingSignals: true)

    let refusal =
      host.runsBesidePassword
      ? awaitVerdictThroughRestarts(scan, signals: signals) : awaitVerdict(scan, readyBy: readyBy, signals: signals)
    daemon.hangUp()
    if let terminal {
      if terminal.hasInput { terminal.swallowRestOfLine() }
      terminal.restore(discardingInput: true)
    }
    signals.finish(consumingHeldInterrupt: readyBy != nil)

    guard let refusal else { return nil }
    if options.debug { host.log(refusal.message) }
    let hostExplains = refusal.cause == .tooManyMisses && host.announcesMaxTries
    if refusal.cause.needsAttention, !hostExplains { host.tell(refusal.message, isError: true) }
    return refusal
  }

  /// Like `awaitVerdict`, but tries again while the daemon restarts. KDE and GDM never ask again after "unavailable",
  /// so giving up would leave the finger unusable until the screen is next locked.
  private func awaitVerdictThroughRestarts(_ scan: ScanOptions, signals: SignalWatch) -> Refusal? {
    for _ in 0..<20 {
      let refusal = awaitVerdict(scan, readyBy: nil, signals: signals)
      guard refusal?.cause == .shutdown || refusal?.cause == .noDaemon else { return refusal }
      guard let ready = host.wait(on: [signals.descriptor], until: Deadline(in: 250)) else {
        return Refusal(.screenOpened)
      }
      guard ready.isEmpty else { return Refusal(.userCancel) }
    }
    return Refusal(.noDaemon)
  }

  private func awaitVerdict(_ scan: ScanOptions, readyBy: Deadline?, signals: SignalWatch) -> Refusal? {
    do { try daemon.startScan(scan) } catch { return error }
    // Ping rarely if the scan runs beside a separate password stack: it may wait all night, and a frozen daemon delays
    // nobody there. Otherwise ping often, so that a frozen daemon cannot hold up the password prompt.
    var heartbeat = scan.waits ? Heartbeat(interval: 10_000, patience: 5000) : Heartbeat(interval: 100, patience: 350)
    var readyBy = readyBy
    var invitation = Invitation.notGiven
    while true {
      while let news = daemon.news() {
        heartbeat.heard()
        switch news {
        case .alive: break
        case .matched: return nil
        case .refused(let refusal): return refusal
        case .progress(let progress):
          switch progress {
          case .ready:
            if invitation != .given { host.tell(withReason(progress.message)) }
            readyBy = nil
            invitation = .given
          case .paused(let reason):
            // If a password prompt follows, give up instead of pausing. That prompt must not wait while another request
            // has the reader.
            guard scan.waits else { return reason }
            if invitation != .notGiven, reason.cause == .displaced {
              host.tell(reason.message, isError: true)
              invitation = .withdrawn
            }
          case .hint, .miss, .stage: host.tell(progress.message, isError: true)
          }
        }
      }
      if readyBy?.hasPassed == true { return Refusal(.readerSlow) }
      do { try daemon.beat(&heartbeat) } catch { return error }
      let due = min(heartbeat.due, readyBy ?? heartbeat.due)
      guard let ready = host.wait(on: [daemon.descriptor, signals.descriptor], until: due) else {
        return Refusal(.screenOpened)
      }
      if ready.contains(signals.descriptor) { return Refusal(.userCancel) }
    }
  }
}
