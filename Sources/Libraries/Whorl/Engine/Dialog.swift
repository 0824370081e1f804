import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// Carries one exchange between the daemon and a prompt. The daemon decides what is asked, and when it is enough.
struct Dialog {
  private enum State {
    case hidden
    /// `takesBoth` is true if the prompt accepts a finger and the password at the same time.
    case showing(takesBoth: Bool)
  }

  private let daemon: DaemonClient
  private let prompt: any AuthenticationPrompt
  private let settings: Authenticator
  private let reason: String?
  private let inbox: Mailbox<PromptInput>
  private let observer: (ScanEvent) -> Void
  private let responder: PromptResponder
  private var state = State.hidden

  init(
    daemon: DaemonClient, prompt: any AuthenticationPrompt, settings: Authenticator, reason: String?,
    inbox: Mailbox<PromptInput>, observer: @escaping (ScanEvent) -> Void
  ) {
    self.daemon = daemon
    self.prompt = prompt
    self.settings = settings
    self.reason = reason
    self.inbox = inbox
    self.observer = observer
    responder = PromptResponder(inbox: inbox)
  }

  mutating func run(_ operation: WhorlWire.Operation) throws(Refusal) -> Reply {
    let result = Result { () throws(Refusal) in try exchange(operation) }
    guard case .showing = state else { return try result.get() }
    if case .failure(let refusal) = result { responder.state.failure.withLock { $0 = refusal } }
    prompt.end(succeeded: (try? result.get()) != nil)
    return try result.get()
  }

  private mutating func exchange(_ operation: WhorlWire.Operation) throws(Refusal) -> Reply {
    daemon.send(.request(Request(operation, prompt: .dialog)))
    while true {
      switch inbox.take() {
      case .end(let refusal): return try cancel(operation, with: refusal)
      case .answer(let text):
        text.truncate(to: Limits.passwordBytes + 1)
        daemon.send(.answer(text))
      case .inFront(let isInFront):
        // The news may be from the prompt of an earlier exchange of the same call.
        if case .showing = state { daemon.send(isInFront ? .dialogShown : .dialogCovered) }
      case nil:
        switch try daemon.next(orInputOn: inbox.descriptor) {
        case .reply(let reply): return reply
        case .refused(let refusal): throw refusal
        case .event(.openDialog(let user, let steps, let purpose, let token)):
          guard open(for: user, steps: steps, purpose: purpose, token: token) else {
            return try cancel(operation, with: Refusal(.notInteractive))
          }
          if !responder.state.reportsFocus.load(ordering: .relaxed) { daemon.send(.dialogShown) }
        case .event(let event): show(event)
        case .pong, nil: break
        }
      }
    }
  }

  /// Cancels the exchange, and throws `refusal`. If the daemon had already stored or deleted something, this returns
  /// its reply instead, because the caller must learn of the change. Any other late result is dropped.
  private func cancel(_ operation: WhorlWire.Operation, with refusal: Refusal) throws(Refusal) -> Reply {
    let isAnothersPrompt = if case .showPrompt = operation { true } else { false }
    if isAnothersPrompt || refusal.cause.isEndOfPrompt { daemon.send(.endPrompt(refusal.cause)) }
    guard let reply = daemon.cancel() else { throw refusal }
    switch operation {
    case .storeSecret, .updateSecret, .deleteSecret, .restoreSecret, .createKey, .deleteKey, .deletePasskey:
      return reply
    default: throw refusal
    }
  }

  private mutating func open(for user: String, steps: [Factors], purpose: Purpose, token: Int64) -> Bool {
    let hidesFallback = steps != [.finger] || settings.fallbackTitle == ""
    let ownFallbackTitle = settings.fallbackTitle.flatMap { $0.isEmpty ? nil : $0.printable(limit: 60) }
    let request = PromptRequest(
      purpose: purpose, token: token, factors: steps.first ?? [], user: user.printable(),
      givenReason: reason,
      fallbackTitle: hidesFallback ? nil : ownFallbackTitle ?? tr("Use Password…"),
      cancelTitle: (settings.cancelTitle.flatMap { $0.isEmpty ? nil : $0 } ?? tr("Cancel")).printable(limit: 60),
      passwordTitle: hidesFallback ? ownFallbackTitle : nil)
    guard prompt.begin(request, responder: responder) else { return false }
    state = .showing(takesBoth: steps.contains(Factors.finger.union(.passcode)))
    return true
  }

  private func show(_ event: Event) {
    guard case .showing(let takesBoth) = state else { return }
    switch event {
    case .progress(let progress): if let news = ScanEvent(progress, besidePassword: takesBoth) { show(news) }
    case .fingerStopped(let refusal): show(ScanEvent.fingerStopped(AuthenticationError(refusal)))
    case .question(let question) where question.style == .notice: show(ScanEvent.notice(question.label))
    case .question(let question):
      prompt.ask(
        PromptQuestion(
          text: question.label, isSecret: question.isSecret, fingerWillDo: question.fingerWillDo,
          problem: question.problem?.message))
    case .plan, .openDialog, .codeKey, .loginPassword, .scan, .passwordWanted, .promptWanted, .losses, .unknown: break
    }
  }

  private func show(_ news: ScanEvent) {
    prompt.show(news)
    observer(news)
  }
}
