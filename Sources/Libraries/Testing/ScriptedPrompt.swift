import Whorl
import WhorlSystem

/// The prompt of one request in a test. It reports to the scripted user, in place of the system's prompt. If the
/// program has a prompt of its own, that one gets every call too.
final class ScriptedPrompt: AuthenticationPrompt {
  private let user: ScriptedUser
  private let own: (any AuthenticationPrompt)?
  @Daemon private var shown: ScriptedUser.OpenPrompt?

  init(user: ScriptedUser, watching own: (any AuthenticationPrompt)?) {
    self.user = user
    self.own = own
  }

  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    guard own?.begin(request, responder: responder) ?? true else { return false }
    Loop.sync { [self] in
      let prompt = ScriptedUser.OpenPrompt(request, responder: responder)
      shown = prompt
      user.begin(prompt)
    }
    return true
  }

  func show(_ event: ScanEvent) {
    own?.show(event)
    guard case .ready = event else { return }
    Loop.sync { [self] in
      shown?.isInvited = true
      if let shown { user.notice(shown) }
    }
  }

  func ask(_ question: PromptQuestion) {
    own?.ask(question)
    Loop.sync { [self] in
      shown?.question = question
      shown?.hasTypedInstead = false
      if let shown { user.notice(shown) }
    }
  }

  func end(succeeded: Bool) {
    Loop.sync { [self] in if let shown { user.end(shown) } }
    own?.end(succeeded: succeeded)
  }
}
