import Synchronization
import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Plays the user of `whorl simulate`. For a program on the bus it also stands in for the sheet. A Swift program or the
/// `whorl` command shows its own prompt, so there it only works the reader.
final class ScriptedUser: Sendable {
  enum Step: String, CaseIterable {
    case match, miss, poor, lockout, password, fallback, cancel

    var summary: String {
      switch self {
      case .match: tr("touch with the enrolled finger")
      case .miss: tr("touch with another finger")
      case .poor: tr("give a scan that is too poor to judge")
      case .lockout: tr("lock the fingerprint; as the first step, before the program starts")
      case .password: tr("type the password, which is “%1”", PrivateDaemon.password)
      case .fallback: tr("choose the fallback")
      case .cancel: tr("cancel the prompt")
      }
    }

    fileprivate var touch: SimulatorAction? { [.match: .match, .miss: .miss, .poor: .poorScan][self] }
  }

  private let socket: String
  /// Nil for a user who matches every time.
  private let steps: Mutex<[Step]?>
  /// The programs whose prompts this user has stood in for.
  private let busCallers = Mutex<Set<Int32>>([])
  /// Held for the length of a prompt or a scan, since a user answers one at a time.
  private let attention = Mutex(())

  init(_ steps: [Step]?, at socket: String) {
    self.steps = Mutex(steps)
    self.socket = socket
  }

  func start() throws {
    if takeStep(if: { $0 == .lockout }) != nil { try connect().run(Request(.lock)) }
    let feed = try connect()
    feed.send(.request(Request(.watchScans)))
    // The daemon does not confirm a watch. Give it the time of a whole further request to begin.
    _ = try connect().status()
    startThread { [self] in
      while case .event(let event)? = try? feed.channel.receive(until: nil) as DaemonMessage? { handle(event) }
    }
  }

  private func handle(_ event: Event) {
    switch event {
    case .promptWanted(let wanted):
      if let pid = wanted.pid { busCallers.withLock { _ = $0.insert(pid) } }
      startThread { [self] in showPrompt(for: wanted) }
    case .scan(let scan) where !scan.hasEnded && !busCallers.withLock({ $0.contains(scan.purpose.pid) }):
      startThread { [self] in attention.withLock { _ in workReader() } }
    default: break
    }
  }

  private func connect() throws(Refusal) -> DaemonClient { DaemonClient(try Channel(toDaemonAt: socket, as: Origin())) }

  /// Takes the script's next step, if `fits` accepts it.
  private func takeStep(if fits: (Step) -> Bool = { _ in true }) -> Step? {
    steps.withLock { steps in
      guard steps != nil else { return [.match, .password].first(where: fits) }
      return steps?.first.map(fits) == true ? steps?.removeFirst() : nil
    }
  }

  /// Returns false if no scan was there to take the touch.
  @discardableResult private func playAtReader(_ step: Step) -> Bool {
    (try? connect().run(Request(step.touch.map { .simulate($0, nil) } ?? .lock))) != nil
  }

  /// Plays touches for a program that has its own prompt, until one matches or no scan is left.
  private func workReader() {
    while let step = takeStep(if: { $0.touch != nil || $0 == .lockout }) {
      guard playAtReader(step) else { return steps.withLock { $0?.insert(step, at: 0) } }
      if step == .match || step == .lockout { return }
    }
  }

  // MARK: In place of the sheet

  private func showPrompt(for wanted: WantedPrompt) {
    let prompt = RecordedPrompt()
    var authenticator = Authenticator(prompt: prompt)
    authenticator.backend.connect = { [self] _ throws(Refusal) in try connect() }
    let request = PendingRequest(by: authenticator)
    startThread {
      _ = try? request.send(.showPrompt(token: wanted.token), reason: wanted.reason)
      prompt.moments.post(.over)
    }
    attention.withLock { _ in
      while case .choice(let responder, let readerIsOn) = prompt.moments.wait() {
        if !readerIsOn, prompt.canScanAgain, wantsToTouch {
          responder.answer("")
        } else {
          act(through: responder, readerIsOn: readerIsOn, hasField: prompt.takesPassword)
        }
      }
    }
  }

  private var wantsToTouch: Bool { steps.withLock { $0?.first?.touch != nil } }

  /// A touch that the reader is not waiting for stays in the script, and the user cancels instead.
  private func act(through responder: PromptResponder, readerIsOn: Bool, hasField: Bool) {
    let step = takeStep { readerIsOn || ($0.touch == nil && $0 != .lockout) } ?? .cancel
    printError("whorl simulate: " + step.rawValue)
    switch step {
    case .match, .miss, .poor, .lockout: playAtReader(step)
    case .password where hasField: responder.answer(PrivateDaemon.password)
    case .password, .fallback: responder.fallBack()
    case .cancel: responder.cancel()
    }
  }
}

/// Prints what the sheet would show, and reports each moment at which the user has to do something.
private final class RecordedPrompt: AuthenticationPrompt {
  enum Moment {
    case choice(PromptResponder, readerIsOn: Bool)
    case over
  }

  let moments = Mailbox<Moment>()
  private let responder = Mutex<PromptResponder?>(nil)
  private let hasField = Atomic(false)
  private let hasUsedTries = Atomic(false)

  /// True if the reader has only stopped after three misses, so that an empty answer starts it again.
  var canScanAgain: Bool { hasUsedTries.load(ordering: .sequentiallyConsistent) }
  var takesPassword: Bool { hasField.load(ordering: .sequentiallyConsistent) }

  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    self.responder.withLock { $0 = responder }
    printError("whorl simulate: " + request.lines.dropLast().joined(separator: ". "))
    return true
  }

  func show(_ event: ScanEvent) {
    // The reader invites a touch anew after each miss and each poor scan.
    if case .ready = event { offerChoice(readerIsOn: true) }
    guard case .fingerStopped(let error) = event else { return }
    hasUsedTries.store(error.refusal.cause == .triesUsed, ordering: .sequentiallyConsistent)
    printError("whorl simulate: " + error.message)
  }

  func ask(_ question: PromptQuestion) {
    hasField.store(true, ordering: .sequentiallyConsistent)
    if !question.fingerWillDo { offerChoice(readerIsOn: false) }
  }

  func end(succeeded: Bool) {}

  private func offerChoice(readerIsOn: Bool) {
    if let responder = responder.withLock({ $0 }) { moments.post(.choice(responder, readerIsOn: readerIsOn)) }
  }
}
