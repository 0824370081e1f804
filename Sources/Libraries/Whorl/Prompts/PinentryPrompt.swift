import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The prompt as a desktop dialog.
///
/// An open pinentry cannot change its text. So, as on a Mac, the first dialog is for the finger and has a button for
/// the password; it is closed and shown anew for each hint or miss. The password's dialog is not reopened for those,
/// and a matching finger still closes it. A user's dialogs take turns, since GNOME shows only one at a time.
package final class PinentryPrompt: SystemPrompt {
  private let program: Pinentry.Program
  package let thread = PromptThread()

  /// Fails where there is no desktop or no pinentry. `environment` is the one that names the display.
  package init?(environment: [String] = Subprocess.environment) {
    guard let program = Pinentry.Program(environment: environment) else { return nil }
    self.program = program
  }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    guard Pinentry.canOpenWindow(program) else { return false }
    responder.holdReaderBack()
    thread.start { [program] commands in
      let turn = Turn(named: "pinentry", in: program.environment)
      var earlier: [PromptCommand] = []
      guard commands.wait(for: turn, keeping: &earlier) else { return }
      responder.setInFront(true)
      var dialogs = Dialogs(program: program, request: request, responder: responder)
      withExtendedLifetime(turn) { dialogs.run(commands) }
    }
    return true
  }
}

private struct Dialogs {
  let program: Pinentry.Program
  let request: PromptRequest
  let responder: PromptResponder
  var status = StatusText()
  var question: PromptQuestion?
  var choseToType = false
  var open: (pinentry: Pinentry, takesText: Bool)?

  mutating func run(_ commands: Mailbox<PromptCommand>) {
    while true {
      switch commands.take() {
      case .show(let event):
        if case .ready = event, question == nil { choseToType = false }
        if status.update(with: Self.reworded(event)), !choseToType { present() }
      case .ask(let asked):
        let isOpen = open?.takesText == true && question?.text == asked.text
        question = asked
        choseToType = choseToType || !asked.fingerWillDo
        if choseToType, !isOpen { present() }
      case .end:
        open = nil
        return
      case nil:
        let dialog = open?.pinentry.descriptor ?? -1
        if waitForInput(on: [commands.descriptor, dialog], until: nil) == [dialog], let answer = open?.pinentry.read() {
          take(answer)
        }
      }
    }
  }

  /// The finger's dialog has no field, and the password's dialog cannot start the reader. So neither may show the usual
  /// words, which offer that.
  private static func reworded(_ event: ScanEvent) -> ScanEvent {
    switch event {
    case .ready: event.withoutOfferOfPassword
    case .fingerStopped(let error) where error.refusal.cause == .triesUsed:
      .notice(tr("The fingerprint did not match."))
    default: event
    }
  }

  private mutating func take(_ answer: Pinentry.Answer) {
    let takesText = open?.takesText == true
    open = nil
    switch answer {
    case .broken: responder.fail(with: Refusal(.notInteractive, program.path))
    case .dismissed: responder.cancel()
    case .accepted(let text) where takesText:
      question = nil
      responder.inbox.post(.answer(text))
    case .accepted where question != nil:
      choseToType = true
      present()
    case .accepted: if request.fallbackTitle != nil { responder.fallBack() } else { responder.cancel() }
    }
  }

  private mutating func present() {
    // Double each underscore, because pinentry takes a single one in a label to mark the keyboard shortcut.
    func label(_ text: String) -> String {
      text.split(separator: "_", omittingEmptySubsequences: false).joined(separator: "__")
    }
    let description = request.lines.joined(separator: "\n")
    var settings = [("SETTITLE", tr("Authentication")), ("SETCANCEL", label(request.cancelTitle))]
    var action = "CONFIRM"
    if choseToType, let question {
      settings += [
        ("SETDESC", description + (status.text.isEmpty ? "" : "\n\n" + status.text)),
        ("SETPROMPT", label(question.text)),
      ]
      if let problem = question.problem { settings.append(("SETERROR", problem)) }
      action = "GETPIN"
    } else {
      let wayOut = question != nil ? request.passwordTitle ?? tr("Use Password…") : request.fallbackTitle
      settings += [("SETDESC", description + "\n\n" + status.text), ("SETOK", label(wayOut ?? request.cancelTitle))]
      // Set the prompt even though there is no field. GNOME's pinentry uses it as the heading, and would otherwise show
      // "Message".
      settings.append(("SETPROMPT", tr("Authentication")))
      if wayOut == nil { action += " --one-button" }
    }
    open = nil
    open = Pinentry(program, settings: settings, action: action).map { ($0, action == "GETPIN") }
    if open == nil { responder.fail(with: Refusal(.notInteractive, program.path)) }
  }
}
