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
      // A match must not be followed by KWallet's prompt. In a stack beside the password's, nobody would ever answer it.
      if daemon.plan.onlyWalletWouldAsk, status == PAM_SUCCESS || host.runsBesidePassword {
        StackObserver.refusePrompts(in: host)
      }
    } catch {
      host.log(error.message, isError: error.cause != .unknownUser && error.cause != .screenOpened)
      let prompt = PasswordPrompt(host: host, socket: options.socket, origin: origin)
      status = host.asksWithoutDaemon ? prompt.run(explaining: nil) : PAM_AUTHINFO_UNAVAIL
    }
    if host.kdeStack?.isForFinger == true {
      // KDE reads any result within 50 ms as "no reader". After 6.7, a failure within 250 ms switches the finger off.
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
    // `whorl lock-screen` has the reader. swaylock would lose a password that is typed during a scan of the module's.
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

  /// For a user with no prints, whose vault the password may still have to open.
  private func runWithoutFinger() -> Int32 {
    let isWanted = daemon.plan.obstacle?.cause == .noPrints && daemon.wantsPassword && options.mode != .fingerOnly
    return isWanted ? passwordOnly() : PAM_AUTHINFO_UNAVAIL
  }

  /// The module asks, rather than pam_unix, for two reasons. A match in the host's other stack cancels the prompt, which
  /// must count as no wrong password. And misses that come while the prompt is open are cleared by its answer.
  private func passwordOnly() -> Int32 { host.askForPassword().map(typed) ?? PAM_CONV_ERR }

  /// A locker, or an earlier module, has collected the answer. An empty answer asks for the reader, and must not reach pam_unix,
  /// which would count it as a wrong password.
  func askFirst() -> Int32 {
    // The answer may come hours later, when what the daemon knew for the plan no longer holds.
    daemon.hangUp()
    let wasAskedEarlier = host.hasPassword
    let prompt = daemon.plan.obstacle == nil ? tr("Password (or Enter alone for a fingerprint):") + " " : nil
    guard let answer = host.askForPassword(prompt: prompt) else { return PAM_CONV_ERR }
    guard answer.isEmpty else { return typed(answer) }
    host.setPassword(nil)
    var scan = scanOptions(timeout: 10, waits: false)
    // A locker takes no password during this scan, so it has a limit whatever the options say.
    scan.timeout = scan.timeout ?? 10_000
    guard let refusal = scanAlone(scan) else { return matched() }
    // A right password ends this stack before the module, which therefore cannot hand it to the daemon.
    if wasAskedEarlier, refusal.cause.isLiftedByPassword { host.tell(tr("To lift the lock, run: whorl unlock")) }
    // Where the control gives no way to end the stack before pam_faillock, a host such as sudo may as well ask again.
    if wasAskedEarlier, host.canPromptInChild, daemon.plan.stackIgnoresCancel { return status(for: refusal) }
    StackObserver.waiveFailDelay(in: host)
    return wasAskedEarlier ? PAM_CONV_ERR : statusOfEmptyAnswer
  }

  /// After a `sufficient` line, pam_unix would ask a locker again, get the same empty answer, and count it as a wrong
  /// password. `PAM_INCOMPLETE` ends any stack at once, and the locker's next attempt resumes at this module.
  private var statusOfEmptyAnswer: Int32 {
    let plan = daemon.plan
    return plan.stackIgnoresCancel && plan.stackCanResume && !host.canPromptInChild ? PAM_INCOMPLETE : PAM_CONV_ERR
  }

  func matched() -> Int32 {
    host.noteMatch()
    // A keyring's module takes the token for the user's password, and may key a keyring to an empty or a mistyped one.
    // Only beside a required finger can the stack have accepted what was typed.
    let mayBeRight = mode == .fingerOnly && !host.hasEmptyPassword
    if daemon.loginPassword != nil || !mayBeRight { host.setPassword(daemon.loginPassword) }
    if mode == .fingerOnly || daemon.plan.overridesOptions { StackObserver.noteRequiredFinger(in: host) }
    return PAM_SUCCESS
  }

  /// The module asks for the password only if the daemon wants to see it. Otherwise the stack asks, as it always did.
  func leaveToPassword(after refusal: Refusal?) -> Int32 {
    guard daemon.wantsPassword else { return refusal.map(status) ?? PAM_AUTHINFO_UNAVAIL }
    return passwordOnly()
  }

  /// The module never judges a password. The modules after it do.
  func typed(_ password: SecretBytes) -> Int32 {
    host.setPassword(password)
    // Misses may have come through another prompt since the plan, so the daemon decides whether it has a use for it.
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
