import Whorl
import WhorlSystem
import WhorlWire

/// The prompt as a desktop notification. A notification cannot take typed text, so questions go to another prompt.
final class NotificationPrompt: AuthenticationPrompt, @unchecked Sendable {
  private enum Command {
    case show(ScanEvent)
    case ask(PromptQuestion)
    case choosePassword
    case end(succeeded: Bool)
  }

  private let desktop: Desktop
  private let promptForText: any AuthenticationPrompt
  private let commands = Mailbox<Command>()

  init(on desktop: Desktop, takingTextFrom promptForText: any AuthenticationPrompt) {
    self.desktop = desktop
    self.promptForText = promptForText
  }

  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    let notification = Loop.sync { [self] in
      Notification(on: desktop) { [commands] in $0 == .cancel ? responder.cancel() : commands.post(.choosePassword) }
    }
    let body = request.lines.joined(separator: "\n")
    let content = Notification.Content(title: tr("Touch the fingerprint reader."), body: body, buttons: [.cancel])
    guard Loop.wait(for: { await notification.canHaveButtons() ? await notification.show(content) : false }) else {
      Loop.spawn { await notification.close() }
      return false
    }
    startThread { [self] in run(notification, showing: content, for: request, responder: responder) }
    return true
  }

  func show(_ event: ScanEvent) { commands.post(.show(event)) }
  func ask(_ question: PromptQuestion) { commands.post(.ask(question)) }
  func end(succeeded: Bool) { commands.post(.end(succeeded: succeeded)) }

  private func run(
    _ notification: Notification, showing first: Notification.Content, for request: PromptRequest,
    responder: PromptResponder
  ) {
    var content = first
    var status = StatusText()
    var question: PromptQuestion?
    var isTyping = false
    var hasGivenUp = false

    /// Passes a question to the prompt that takes text. Returns false if that prompt cannot be shown.
    func handOn(_ question: PromptQuestion) -> Bool {
      isTyping = isTyping || promptForText.begin(request, responder: responder)
      if isTyping { promptForText.ask(question.withoutFinger) }
      return isTyping
    }

    while true {
      switch commands.wait() {
      case .show(let event):
        if isTyping { promptForText.show(event) }
        if case .fingerStopped(let error) = event, error.code == .systemCancel, !isTyping {
          // The scan has ended with no reaction from the user, so fail instead of opening a password dialog this late.
          responder.fail(with: error.refusal)
          hasGivenUp = true
        }
        guard status.update(with: event) else { continue }
        content.body = first.body + (event.isInvitation ? "" : "\n" + status.text)
      case .ask(let asked):
        guard !hasGivenUp else { continue }
        question = asked
        content.buttons = [.password, .cancel]
        if isTyping || !asked.fingerWillDo, !handOn(asked) { responder.fail(with: Refusal(.notInteractive)) }
      case .choosePassword:
        guard let question, !isTyping, !handOn(question) else { continue }
        content.body =
          first.body + "\n" + tr("There is no dialog or terminal to type the password in. Install pinentry.")
      case .end(let succeeded):
        if isTyping { promptForText.end(succeeded: succeeded) }
        return Loop.spawn { await notification.close() }
      }
      Loop.spawn { [content] in await notification.show(content) }
    }
  }
}

extension ScanEvent {
  fileprivate var isInvitation: Bool { if case .ready = self { true } else { false } }
}
