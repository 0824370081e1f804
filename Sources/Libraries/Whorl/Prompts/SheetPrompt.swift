import WhorlClient
import WhorlSystem
import WhorlWire

/// The prompt in the sheet, the window that the package whorl-desktop brings.
package final class SheetPrompt: SystemPrompt {
  package let thread = PromptThread()
  private let program: SheetProgram

  /// `environment` is the one that names the display.
  package init?(environment: [String] = Subprocess.environment) {
    guard let program = SheetProgram(environment: environment) else { return nil }
    self.program = program
  }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    let wasShown = Mailbox<Bool>()
    thread.start { [program] commands in
      var link = SheetLink(program: program, request: SheetRequest(request), responder: responder)
      let isQueued = link.open()
      wasShown.post(isQueued)
      if isQueued { link.run(commands) }
    }
    guard wasShown.wait() else { return false }
    responder.holdReaderBack()
    return true
  }
}

/// One request's connection to the sheet.
private struct SheetLink {
  private enum Focus {
    case covered
    case inFront(askAgainAt: Deadline)
    /// The sheet was in front, and counts as covered if it has not confirmed that by the deadline.
    case asked(answerDue: Deadline)

    var deadline: Deadline? {
      switch self {
      case .covered: nil
      case .inFront(let deadline), .asked(let deadline): deadline
      }
    }
  }

  let program: SheetProgram
  let request: SheetRequest
  let responder: PromptResponder
  var channel: Channel?
  /// A sheet can go at any time: it exits when it has nothing left to show, and is killed along with the app that
  /// happened to start it. Another is then started, but not for ever.
  var triesLeft = 3
  /// What a new sheet has to be told again.
  var latestStatus: SheetStatus?
  var latestQuestion: SheetQuestion?
  private var focus = Focus.covered

  init(program: SheetProgram, request: SheetRequest, responder: PromptResponder) {
    self.program = program
    self.request = request
    self.responder = responder
  }

  /// Returns true once a sheet has the request.
  mutating func open() -> Bool {
    channel = nil
    while triesLeft > 0, let socket = try? program.connect() {
      triesLeft -= 1
      let sheet = Channel(socket)
      sheet.send(SheetCommand.open(request))
      do throws(Refusal) {
        // A sheet that is silent for this long hangs, and asking it again would not help.
        guard case .queued? = try sheet.receive(until: Deadline(in: 15_000)) as SheetReply? else { return false }
      } catch { continue }
      channel = sheet
      if let latestStatus { send(.show(latestStatus)) }
      if let latestQuestion { send(.ask(latestQuestion)) }
      return true
    }
    return false
  }

  mutating func run(_ commands: Mailbox<PromptCommand>) {
    while true {
      switch commands.take() {
      case .show(let event):
        let status = SheetStatus(event)
        latestStatus = status
        send(.show(status))
      case .ask(let asked):
        let question = SheetQuestion(
          asked.text, isSecret: asked.isSecret, fingerWillDo: asked.fingerWillDo, problem: asked.problem)
        latestQuestion = question
        send(.ask(question))
      case .end(let succeeded): return send(.end(succeeded: succeeded, failure: failureToShow))
      case nil:
        takeReplies()
        if focus.deadline?.hasPassed == true { checkFocus() }
        _ = waitForInput(on: [commands.descriptor, channel?.socket.number ?? -1], until: focus.deadline)
      }
    }
  }

  private mutating func checkFocus() {
    guard case .inFront = focus else { return setInFront(false) }
    send(.askInFront)
    focus = .asked(answerDue: Deadline(in: 1500))
  }

  private mutating func setInFront(_ isInFront: Bool) {
    let wasInFront = focus.deadline != nil
    focus = isInFront ? .inFront(askAgainAt: Deadline(in: 500)) : .covered
    if isInFront != wasInFront { responder.setInFront(isInFront) }
  }

  private var failureToShow: String? {
    guard let failure = responder.state.failure.withLock({ $0 }) else { return nil }
    if failure.cause.isLiftedByPassword { return failure.message + " " + tr("To lift the lock, run: whorl unlock") }
    // The usual message offers another try, which there is not.
    if failure.cause == .triesUsed { return tr("The fingerprint did not match.") }
    return AuthenticationError(failure).isSilent ? nil : failure.message
  }

  private func send(_ command: SheetCommand) { channel?.send(command, until: Deadline(in: 1500)) }

  /// Hangs up, because the sheet may now exit, which must not be taken for a crash.
  private mutating func end(with refusal: Refusal) {
    channel = nil
    responder.fail(with: refusal)
  }

  private mutating func takeReplies() {
    while let channel {
      do throws(Refusal) {
        switch try channel.receive() as SheetReply? {
        case nil: return
        case .queued: break
        case .inFront(let isInFront): setInFront(isInFront)
        case .answer(let text): responder.inbox.post(.answer(text))
        case .cancel: end(with: Refusal(.userCancel))
        case .cancelAll: end(with: .cancelOfAll)
        case .fallBack: end(with: Refusal(.userFallback))
        }
      } catch {
        setInFront(false)
        if !open() { responder.fail(with: Refusal(.notInteractive, "whorl-sheet")) }
      }
    }
  }
}

extension SheetRequest {
  fileprivate init(_ request: PromptRequest) {
    self.init(token: request.token)
    factors = request.factors
    reason = request.givenReason
    cancelTitle = request.cancelTitle
    fallbackTitle = request.fallbackTitle
    passwordTitle = request.passwordTitle
  }
}

extension SheetStatus {
  fileprivate init(_ event: ScanEvent) {
    let kind: Kind =
      switch event {
      case .ready: .ready
      case .hint: .hint
      case .miss: .miss
      case .paused: .paused
      case .notice: .notice
      case .fingerStopped(let error): error.refusal.mayPassWithAnotherScan ? .stopped : .barred
      }
    self.init(kind, event.message)
  }
}

extension Refusal {
  /// Whether it is worth offering to start the reader again, after it has stopped for this reason.
  var mayPassWithAnotherScan: Bool {
    outcome == .failed || outcome == .systemCancel || cause.isReaderTrouble || cause.isTemporary
      || cause == .screenLocked
  }
}
