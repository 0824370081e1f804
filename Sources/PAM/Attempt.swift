import WhorlCPAM
import WhorlCSystem

/// One call of `pam_sm_authenticate`.
struct Attempt {
  let host: Host
  let options: ModuleOptions
  let daemon: DaemonLink

  /// How long `finger-first` lets a live daemon take to start the reader, in milliseconds. Opening a USB reader resets
  /// it, which takes about half a second.
  private static let readerStartTime = 2000

  static func authenticate(in host: Host, options: ModuleOptions) -> Int32 {
    let started = Deadline(in: 0)
    guard options.mode != .off, !host.service.hasSameBytes(as: passcodeService), let origin = host.origin else {
      return PAM_AUTHINFO_UNAVAIL
    }
    let status: Int32
    do {
      let daemon = try DaemonLink(at: options.socket, as: origin, in: host)
      let attempt = Attempt(host: host, options: options, daemon: daemon)
      if options.debug {
        host.log("mode " + attempt.mode.name + "; " + (daemon.plan.obstacle?.message ?? "a finger is possible"))
      }
      guard daemon.plan.concernsUser else { return attempt.runWithoutFinger() }
      status = attempt.run()
      // Decline pam_kwallet5's password prompt, which must not follow a match. Decline it too in a finger stack that
      // runs beside a separate password stack, because nobody would ever answer a prompt there.
      if daemon.plan.onlyWalletWouldAsk, status == PAM_SUCCESS || host.runsBesidePassword {
        StackObserver.refusePrompts(in: host)
      }
    } catch {
      host.log(error.message, isError: error.cause != .unknownUser && error.cause != .screenOpened)
      let prompt = PasswordPrompt(host: host, socket: options.socket, origin: origin)
      status = host.asksWithoutDaemon ? prompt.run(explaining: nil) : PAM_AUTHINFO_UNAVAIL
    }
    if host.kdeStack?.isForFinger == true {
      // Delay the result for KDE, which reads any result within 50 ms as "no reader". KDE after version 6.7 also
      // switches the finger off if a failure comes within 250 ms.
      _ = host.wait(until: started.adding(status == PAM_SUCCESS ? 100 : 300))
    }
    return status
  }

  private var mode: Mode {
    let mode = daemon.plan.mode(
      forOption: options.mode, hasPassword: host.hasPassword,
      hasRequiredFinger: StackObserver.hasRequiredFinger(in: host))
    return mode == .together && (host.hasPassword || !host.canPromptInChild) ? .askFirst : mode
  }

  private func run() -> Int32 {
    // Under `whorl lock-screen`, only ask for the password: that command is already using the reader, and swaylock
    // would lose a password that is typed while the module scans.
    if host.isUnderLockScreen, mode != .off, mode != .fingerOnly {
      daemon.hangUp()
      var prompt = PasswordPrompt(host: host, socket: daemon.path, origin: daemon.origin)
      if !host.hasPassword { prompt.statusWithoutPassword = statusOfEmptyAnswer }
      return prompt.run(explaining: daemon.plan.obstacle)
    }
    switch mode {
    case .auto, .off: return PAM_AUTHINFO_UNAVAIL
    case .passwordOnly: return passwordOnly()
    case .together: return together()
    case .askFirst: return askFirst()
    case .fingerFirst:
      let scan = scanOptions(timeout: 30, waits: false)
      guard let refusal = scanAlone(scan, readyBy: Deadline(in: Self.readerStartTime)) else { return matched() }
      return leaveToPassword(after: refusal)
    case .fingerOnly:
      guard let refusal = scanAlone(scanOptions(timeout: 0, waits: true)) else { return matched() }
      return status(for: refusal)
    }
  }

  /// Handles a user for whom no finger can be used. If the user has no prints and the daemon needs the password to open
  /// their vault, the module asks for it. Otherwise it leaves everything to the rest of the stack.
  private func runWithoutFinger() -> Int32 {
    let isWanted = daemon.plan.obstacle?.cause == .noPrints && daemon.wantsPassword && options.mode != .fingerOnly
    return isWanted ? passwordOnly() : PAM_AUTHINFO_UNAVAIL
  }

  /// Asks for the password, with no scan. The module asks, instead of leaving that to pam_unix, for two reasons. A
  /// match in the host's other stack cancels the prompt, and pam_unix would count that as a wrong password. And the
  /// module can relay the answer to the daemon, which clears any misses that came while the prompt was open.
  private func passwordOnly() -> Int32 { host.askForPassword().map(typed) ?? PAM_CONV_ERR }

  /// Runs the mode `ask-first`: takes the password from a locker or an earlier module, and scans only if it is empty.
  /// An empty answer must not reach pam_unix, which would count it as a wrong password.
  func askFirst() -> Int32 {
    // Hang up, so that a scan starts a new request. The answer may come hours later, when the facts behind the daemon's
    // plan are out of date.
    daemon.hangUp()
    let wasAskedEarlier = host.hasPassword
    let prompt = daemon.plan.obstacle == nil ? tr("Password (or Enter alone for a fingerprint):") + " " : nil
    guard let answer = host.askForPassword(prompt: prompt) else { return PAM_CONV_ERR }
    guard answer.isEmpty else { return typed(answer) }
    host.setPassword(nil)
    var scan = scanOptions(timeout: 10, waits: false)
    // Give the scan a time limit even if the options ask for none, because a locker takes no password while it runs.
    scan.timeout = scan.timeout ?? 10_000
    guard let refusal = scanAlone(scan) else { return matched() }
    // Tell the user how to lift the lock, because typing the password will not. An earlier module asks for it, and a
    // right one ends the stack before this module can relay it to the daemon.
    if wasAskedEarlier, refusal.cause.isLiftedByPassword { host.tell(tr("To lift the lock, run: whorl unlock")) }
    // If the rule's control goes on after `PAM_CONV_ERR`, the stack cannot be ended before pam_faillock. Return an
    // ordinary failure then, and let a host such as sudo ask again.
    if wasAskedEarlier, host.canPromptInChild, daemon.plan.stackIgnoresCancel { return status(for: refusal) }
    StackObserver.waiveFailDelay(in: host)
    return wasAskedEarlier ? PAM_CONV_ERR : statusOfEmptyAnswer
  }

  /// What to return when an empty answer has led to no match: usually `PAM_CONV_ERR`. After a `sufficient` line,
  /// though, pam_unix would then ask a locker again, get the same empty answer, and count it as a wrong password. There
  /// the status is `PAM_INCOMPLETE`, which ends any stack at once. The locker's next attempt resumes at this module.
  private var statusOfEmptyAnswer: Int32 {
    let plan = daemon.plan
    return plan.stackIgnoresCancel && plan.stackCanResume && !host.canPromptInChild ? PAM_INCOMPLETE : PAM_CONV_ERR
  }

  func matched() -> Int32 {
    host.noteMatch()
    // Replace `PAM_AUTHTOK` with the kept password, or clear it. A keyring's module takes that item for the user's
    // password, and could protect a keyring with an empty or a mistyped one. Leave a typed password in place only if
    // the finger is required as well, since only then can the stack have accepted it.
    let mayBeRight = mode == .fingerOnly && !host.hasEmptyPassword
    if daemon.loginPassword != nil || !mayBeRight { host.setPassword(daemon.loginPassword) }
    if mode == .fingerOnly || daemon.plan.overridesOptions { StackObserver.noteRequiredFinger(in: host) }
    return PAM_SUCCESS
  }

  /// Falls back to the password. The module asks for it only if the daemon wants to see it, and otherwise leaves the
  /// asking to the modules that follow.
  func leaveToPassword(after refusal: Refusal?) -> Int32 {
    guard daemon.wantsPassword else { return refusal.map(status) ?? PAM_AUTHINFO_UNAVAIL }
    return passwordOnly()
  }

  /// Leaves a typed password for the modules that follow to check. This module never checks a password itself.
  func typed(_ password: SecretBytes) -> Int32 {
    host.setPassword(password)
    // Relay the password even if the plan did not want it, and let the daemon decide whether to use it. Misses may have
    // come through another prompt since the plan was made.
    if daemon.plan.acceptsRelay, !password.isEmpty {
      StackObserver.relay(password, to: daemon.path, as: daemon.origin, in: host)
    }
    return PAM_AUTHINFO_UNAVAIL
  }

  func scanOptions(timeout: Int, waits: Bool) -> ScanOptions {
    var scan = ScanOptions()
    let seconds = options.timeout ?? timeout
    scan.tries = options.tries
    scan.waits = waits
    scan.timeout = seconds == 0 ? nil : seconds * 1000
    return scan
  }

  func withReason(_ invitation: String) -> String {
    options.reason.isEmpty ? invitation : tr("%1: %2", options.reason, invitation)
  }

  private func status(for refusal: Refusal) -> Int32 {
    switch refusal.outcome {
    case .lockout where host.announcesMaxTries && refusal.cause != .tooManyMisses: PAM_AUTHINFO_UNAVAIL
    case .failed, .lockout: PAM_MAXTRIES
    case .success, .notEnrolled, .notAvailable, .passcodeNotSet, .userCancel, .userFallback, .systemCancel, .appCancel:
      PAM_AUTHINFO_UNAVAIL
    }
  }
}
