/// What the daemon tells a client between its request and the result.
package enum Event: Sendable, WireRecord {
  case plan(Plan)
  /// Tells the client to show its dialog, and to answer `dialogShown`. `steps` is what the user has to prove: any one
  /// factor of a step completes that step. `token` lets the sheet ask the daemon about the dialog.
  case openDialog(user: String, steps: [Factors], Purpose, token: Int64)
  case progress(Progress)
  /// The reader has stopped for this dialog. The dialog stays open for the password.
  case fingerStopped(Refusal)
  case question(Question)
  /// A new key for one-time codes.
  case codeKey(SecretBytes)
  /// The user's kept password, just before the reply to a login's match.
  case loginPassword(SecretBytes)
  /// A scan has started or ended. Sent only for `watchScans`.
  case scan(ScanNotice)
  /// The fingerprint is locked, and a password typed at the current prompt may never reach the daemon to lift the lock.
  /// Sent only for `watchScans`.
  case passwordWanted
  /// The secrets and keys that a change of fingers would void. Sent before the change, if there are any.
  case losses(Losses)
  /// A program on the bus needs a prompt. Sent only for `watchScans`.
  case promptWanted(WantedPrompt)
  /// An event from a newer daemon that this client does not know. Clients ignore it.
  case unknown

  package init(fields: inout WireReader) throws(WireError) {
    switch try fields.tag() {
    case 1: self = .plan(try fields.next())
    case 2:
      self = .openDialog(
        user: try fields.next(), steps: try fields.next(), try fields.next(),
        token: fields.isAtEnd ? 0 : try fields.next())
    case 3: self = .progress(try fields.next())
    case 4: self = .fingerStopped(try fields.next())
    case 5: self = .question(try fields.next())
    case 6: self = .codeKey(try fields.next())
    case 7: self = .loginPassword(try fields.next())
    case 8: self = .scan(try fields.next())
    case 9: self = .passwordWanted
    case 10: self = .losses(try fields.next())
    case 11: self = .promptWanted(try fields.next())
    default: self = .unknown
    }
  }

  package func writeFields(to writer: WireWriter) {
    switch self {
    case .unknown: writer.tag(0)
    case .plan(let plan): writer.tag(1).put(plan)
    case .openDialog(let user, let steps, let purpose, let token):
      writer.tag(2).put(user).put(steps).put(purpose).put(token)
    case .progress(let progress): writer.tag(3).put(progress)
    case .fingerStopped(let refusal): writer.tag(4).put(refusal)
    case .question(let question): writer.tag(5).put(question)
    case .codeKey(let key): writer.tag(6).put(key)
    case .loginPassword(let password): writer.tag(7).put(password)
    case .scan(let notice): writer.tag(8).put(notice)
    case .passwordWanted: writer.tag(9)
    case .losses(let losses): writer.tag(10).put(losses)
    case .promptWanted(let wanted): writer.tag(11).put(wanted)
    }
  }
}

/// All that the PAM module needs to know before it shows the user anything.
package struct Plan: Sendable, WireRecord {
  /// The mode that `auto` stands for in this PAM service.
  package var mode = Mode.off
  /// The mode that `auto` stands for once an earlier module has asked for the password.
  package var modeAfterPassword = Mode.off
  /// True if `mode` and `modeAfterPassword` also replace a mode that the module's options name, unless that is
  /// `finger-only`, `password-only` or `off`.
  package var overridesOptions = false
  /// True if the stack goes on after `PAM_CONV_ERR`, as it does with `sufficient`.
  package var stackIgnoresCancel = false
  /// True if the module may end an attempt with `PAM_INCOMPLETE`, after which libpam resumes at the module's line.
  package var stackCanResume = false
  /// True if pam_kwallet5 would ask for the password after a match, and no other module would.
  package var onlyWalletWouldAsk = false
  /// Why a scan could not start now.
  package var obstacle: Refusal?
  /// True if the user has prints and a password. For anyone else, the module at most asks for the password.
  package var concernsUser = false
  /// True if the daemon may have a use for the password: to lift a lock, to clear misses, to renew a kept password, or
  /// to open the vault.
  package var wantsPassword = false
  /// True if the daemon would check a password that the module relays.
  package var acceptsRelay = false

  package init() {}

  /// The mode to use for a PAM rule whose options name `option`. `hasPassword` and `hasRequiredFinger` tell whether a
  /// password was given, and a required finger matched, earlier in this run of the stack.
  package func mode(forOption option: Mode, hasPassword: Bool, hasRequiredFinger: Bool) -> Mode {
    if option == .fingerOnly || !option.mayScan { return option }
    let planned = hasPassword ? modeAfterPassword : mode
    let chosen = option == .auto || overridesOptions ? planned : option
    // Once one rule has matched a required finger, a later rule, such as the shared stack's, takes only the password.
    // Otherwise two touches would satisfy both factors.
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
