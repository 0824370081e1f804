/// What the daemon tells a client between its request and the result.
package enum Event: Sendable, WireRecord {
  case plan(Plan)
  /// The dialog has to be shown now, and the client answers `dialogShown`. Any one factor of a step completes that step.
  case openDialog(user: String, steps: [Factors], Purpose)
  case progress(Progress)
  /// The reader is off for this dialog, which goes on with the password.
  case fingerStopped(Refusal)
  case question(Question)
  /// A new key for one-time codes.
  case codeKey(SecretBytes)
  /// The user's kept password, just before the reply to a login's match.
  case loginPassword(SecretBytes)
  /// For `watchScans`.
  case scan(ScanNotice)
  /// For `watchScans`: a prompt has met a lockout, and its password may never reach the daemon.
  case passwordWanted
  /// Comes before a change of fingers that would void something.
  case losses(Losses)
  /// Sent by a newer daemon. Clients pass over it.
  case unknown

  package init(fields: inout WireReader) throws(WireError) {
    switch try fields.tag() {
    case 1: self = .plan(try fields.next())
    case 2: self = .openDialog(user: try fields.next(), steps: try fields.next(), try fields.next())
    case 3: self = .progress(try fields.next())
    case 4: self = .fingerStopped(try fields.next())
    case 5: self = .question(try fields.next())
    case 6: self = .codeKey(try fields.next())
    case 7: self = .loginPassword(try fields.next())
    case 8: self = .scan(try fields.next())
    case 9: self = .passwordWanted
    case 10: self = .losses(try fields.next())
    default: self = .unknown
    }
  }

  package func writeFields(to writer: WireWriter) {
    switch self {
    case .unknown: writer.tag(0)
    case .plan(let plan): writer.tag(1).put(plan)
    case .openDialog(let user, let steps, let purpose): writer.tag(2).put(user).put(steps).put(purpose)
    case .progress(let progress): writer.tag(3).put(progress)
    case .fingerStopped(let refusal): writer.tag(4).put(refusal)
    case .question(let question): writer.tag(5).put(question)
    case .codeKey(let key): writer.tag(6).put(key)
    case .loginPassword(let password): writer.tag(7).put(password)
    case .scan(let notice): writer.tag(8).put(notice)
    case .passwordWanted: writer.tag(9)
    case .losses(let losses): writer.tag(10).put(losses)
    }
  }
}

/// All that the PAM module needs to know before it says anything.
package struct Plan: Sendable, WireRecord {
  /// What `auto` means for this service.
  package var mode = Mode.off
  /// What it means once an earlier module has asked for the password.
  package var modeAfterPassword = Mode.off
  /// These two modes also replace the one in the module's options, unless that is `finger-only`, `password-only` or `off`.
  package var overridesOptions = false
  /// The stack goes on after `PAM_CONV_ERR`, as it does with `sufficient`.
  package var stackIgnoresCancel = false
  /// The module may end an attempt with `PAM_INCOMPLETE`, after which libpam resumes at its line.
  package var stackCanResume = false
  /// After a match, pam_kwallet5 would ask for the password, and no other module would.
  package var onlyWalletWouldAsk = false
  /// Why a scan could not start now.
  package var obstacle: Refusal?
  /// The user has prints and a password. For anyone else the module at most asks for the password.
  package var concernsUser = false
  /// The daemon may have a use for the password: to lift a lock, to clear misses, to renew a kept one, or to open the
  /// vault.
  package var wantsPassword = false
  /// The daemon would check a password that the module hands over.
  package var acceptsRelay = false

  package init() {}

  /// The mode of a line whose options name `option`. The flags tell what has happened earlier in this run of the stack.
  package func mode(forOption option: Mode, hasPassword: Bool, hasRequiredFinger: Bool) -> Mode {
    if option == .fingerOnly || !option.mayScan { return option }
    let planned = hasPassword ? modeAfterPassword : mode
    let chosen = option == .auto || overridesOptions ? planned : option
    // Where one line has required a finger, the shared stack after it is there for the password.
    return hasRequiredFinger && chosen != .off ? .passwordOnly : chosen
  }

  package init(fields: inout WireReader) throws(WireError) {
    mode = try fields.next()
    obstacle = try fields.next()
    concernsUser = try fields.next()
    wantsPassword = try fields.next()
    acceptsRelay = try fields.next()
    modeAfterPassword = try fields.next()
    stackIgnoresCancel = try fields.next()
    onlyWalletWouldAsk = try fields.next()
    guard !fields.isAtEnd else { return }
    overridesOptions = try fields.next()
    stackCanResume = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(mode).put(obstacle).put(concernsUser).put(wantsPassword).put(acceptsRelay)
    writer.put(modeAfterPassword).put(stackIgnoresCancel).put(onlyWalletWouldAsk).put(overridesOptions)
    writer.put(stackCanResume)
  }
}
