import WhorlCAdwaita
import WhorlCLI
import WhorlGTK
import WhorlSheetModel
import WhorlSystem
import WhorlWire

/// One request, with a dialog for each of the daemon's questions, and one that shows its scan.
@MainActor final class Conversation {
  private let heading: String
  private let dialogs: Dialogs
  private let call = DaemonCall()
  /// What the next question's dialog has to say.
  private var unsaid: [String]
  private var question: Object?
  private var scan: Object?
  private var focusCheck: MainLoop.Source?
  private let fingerprint = FingerprintView(size: 128)
  /// How much of an enrolment is done.
  private var share = 1.0
  private var showsSetback = false

  init(heading: String, warning: String = "", dialogs: Dialogs) {
    self.heading = heading
    self.dialogs = dialogs
    unsaid = warning.isEmpty ? [] : [warning]
  }

  func start(_ request: Request) {
    if case .enroll = request.operation { share = 0 }
    call.start(request, onEvent: handle, onEnd: finish)
  }

  private func handle(_ event: Event) {
    switch event {
    case .question(let asked) where asked.style == .notice: unsaid.append(asked.label)
    case .question(let asked): ask(asked)
    case .losses(let losses): unsaid += losses.warning
    case .progress(let progress): show(progress)
    default: break
    }
  }

  private func ask(_ asked: Question) {
    let field = asked.topic == .acceptLosses ? nil : TextField(isSecret: asked.isSecret)
    field?.widget.set("activates-default", true)
    field?.widget.setAccessibleName(asked.label)
    let text = (exchange(&unsaid, with: []) + [asked.label.trimmed]).joined(separator: "\n\n")
    question = dialogs.open(heading, text, child: field?.widget, acceptTitle: tr("Continue")) { [call] isAccepted in
      call.send(isAccepted ? .answer(field?.takeText() ?? SecretBytes()) : .cancel)
    }
    guard let field else { return }
    question?.set("default-response", "accept")
    gtk_widget_grab_focus(field.widget.pointer())
  }

  private func show(_ progress: Progress) {
    switch progress {
    // A hint or a miss stays in view, although the reader is ready again at once.
    case .ready: if !showsSetback { show(.waiting, progress.message) }
    case .hint: show(.hint, progress.message)
    case .miss: show(.miss, progress.message)
    case .paused: show(.off, progress.message)
    case .stage(let done, let total):
      share = min(Double(done) / Double(max(total, 1)), 1)
      show(.waiting, progress.message + " " + tr("Lift your finger, and touch again."))
    }
  }

  private func show(_ mark: Mark, _ text: String) {
    showsSetback = mark == .hint || mark == .miss
    fingerprint.show(mark, share: share)
    if scan == nil { scan = openScanDialog() }
    scan?.set("body", text)
    scan?.announce(text)
  }

  private func openScanDialog() -> Object {
    let dialog = dialogs.open(heading, "", child: fingerprint.widget) { [call] _ in call.send(.cancel) }
    let reportFocus: @MainActor () -> Void = { [call, weak dialog] in
      call.send(dialog?.isTrue("is-active") == true ? .dialogShown : .dialogCovered)
    }
    dialog.on("notify::is-active", reportFocus)
    // GTK sends no signal for a dialog that the window manager never gives the focus.
    focusCheck = MainLoop.Source(after: .milliseconds(500), reportFocus)
    return dialog
  }

  private func finish(with result: Result<Reply, Refusal>) {
    if let question { gtk_window_destroy(question.pointer()) }
    switch result {
    case .success(.deleted(let problem?)):
      dialogs.afterChange()
      dialogs.tell(heading, problem.leftOnSensorMessage)
    case .success(let reply):
      dialogs.afterChange()
      guard let scan else { return }
      share = 1
      if case .authenticated(let finger?) = reply {
        show(.success, tr("That is your %1.", finger.spokenName))
      } else {
        show(.success, tr("The finger has been added."))
      }
      adw_message_dialog_set_response_label(scan.pointer(), "close", tr("Done"))
    case .failure(let refusal):
      if let scan { gtk_window_destroy(scan.pointer()) }
      dialogs.finish(heading, with: refusal)
    }
  }
}
