import WhorlSystem
import WhorlWire

/// One request, from its arrival to its result: what the daemon tells the client, and what the client answers.
@Daemon package final class Exchange {
  enum VaultWait { case none, asking, openedElsewhere }

  package let client: Client
  package let request: Request
  let facts: FactFinder
  /// Signalled at each answer and at a cancel.
  let changed = Condition()

  /// Nil while the PAM module has yet to ask for its scan.
  private(set) var scanOptions: ScanOptions?
  private var dialogIsAskedFor = false
  private var dialogIsShown = false
  private var answer: SecretBytes?
  private(set) var cancellation: Refusal?
  /// The scan or enrolment that this request has started, which a cancel ends.
  var readerRequest: ReaderRequest?
  var send: @Daemon (Event) -> Void
  /// What was typed at the hidden prompts of a password stack that accepted it. It is kept only for the keyring and
  /// for the vault.
  var acceptedAnswers: [SecretBytes] = []
  /// Whether the user is being asked to open the vault. That question ends early if another request opens it.
  var vaultWait = VaultWait.none
  var keyPreload: KeyPreload?
  /// What the user's watchers have been told of the scan that is running.
  var scanNotice: ScanNotice?
  /// It has been granted `watchScans`.
  var watchesScans = false
  /// The latest that has been logged.
  var lastVerdict: Verdict?

  init(_ request: Request, from client: Client, facts: FactFinder, send: @escaping @Daemon (Event) -> Void) {
    self.request = request
    self.client = client
    self.facts = facts
    self.send = send
    scanOptions = request.prompt == .pamModule ? nil : request.scan
  }

  var caller: Caller { client.caller }
  var operation: Operation { request.operation }

  var purpose: Purpose {
    var (action, object) = operation.purpose
    if action == .other, vaultWait != .none { action = .openVault }
    let program = facts.requester ?? Executable(pid: caller.peer.pid, path: caller.program)
    // The name that the client gave may lack the variant.
    object = facts.latest.secret?.name.text ?? object
    var purpose = Purpose(program: program.path, pid: program.pid, action: action, object: object)
    purpose.claim = operation.claim
    if case .useKey(let request) = operation, request.allowsReuse {
      purpose.reuseSeconds = facts.latest.key?.reuseSeconds ?? 0
    }
    if case .registerPasskey(let registration) = operation {
      purpose.account = registration.account.label.printable(limit: 64)
    }
    if let choice = facts.passkey { purpose.account = choice.passkey.account.label.printable(limit: 64) }
    return purpose
  }

  // MARK: For the doors

  package func receive(answer: SecretBytes) {
    self.answer = answer
    changed.signal()
  }

  package func startScan(_ options: ScanOptions) {
    scanOptions = scanOptions ?? options
    changed.signal()
  }

  package func noteDialogShown() {
    dialogIsShown = true
    changed.signal()
  }

  /// The result follows in a moment. The reader may need longer.
  package func cancel(_ cause: Cause) { cancel(with: Refusal(cause)) }

  func cancel(with reason: Refusal) {
    let refusal = cancellation ?? reason
    cancellation = refusal
    readerRequest?.end(refusal)
    changed.signal()
  }

  package func isUsing(_ reader: ReaderState) -> Bool {
    readerRequest?.readersAtWork.contains { $0 === reader } == true
  }

  /// After a result, the driver is otherwise left a moment to finish.
  package func cancelFinishingDriver() {
    for reader in readerRequest?.readersAtWork ?? [] { reader.fingerWait?.cancelIfFinishing() }
  }

  package func waitUntilReaderIsFree() async { await readerRequest?.waitUntilReleased() }

  // MARK: For the core

  var hasAnswer: Bool { answer != nil }

  func takeAnswer() -> SecretBytes? { answer.take() }

  func throwIfCancelled() throws(Refusal) { if let cancellation { throw cancellation } }

  /// Returns when the condition holds, and throws if the request is cancelled first.
  func wait(until condition: @Daemon () -> Bool) async throws(Refusal) {
    await changed.wait { isInterrupted || condition() }
    try throwIfCancelled()
    if isInterrupted { throw Refusal(.superseded) }
  }

  private var isInterrupted: Bool { cancellation != nil || vaultWait == .openedElsewhere }

  func noteVaultOpened() {
    guard vaultWait == .asking else { return }
    vaultWait = .openedElsewhere
    changed.signal()
  }

  /// Returns once the client's dialog is on the screen. A request has one dialog, however many times this is called.
  func showDialog(steps: [Factors]) async throws(Refusal) {
    if !dialogIsAskedFor { send(.openDialog(user: caller.user, steps: steps, purpose)) }
    dialogIsAskedFor = true
    try await wait { dialogIsShown }
  }

  /// Returns nil for a notice, after a cancel, after five minutes, or once `isAbandoned`. An answer that was typed
  /// ahead is taken without asking.
  func ask(_ question: Question, unless isAbandoned: @Daemon () -> Bool = { false }) async -> SecretBytes? {
    func isOver() -> Bool { isInterrupted || isAbandoned() }
    guard !isOver() else { return nil }
    if question.style == .notice || !hasAnswer { send(.question(question)) }
    guard question.style != .notice else { return nil }
    await changed.wait(atMost: .seconds(300)) { hasAnswer || isOver() }
    return isOver() ? nil : takeAnswer()
  }
}

/// The exchanges that have not ended yet.
@Daemon final class OpenExchanges {
  var all: [Exchange] = []

  func ofSameUser(as exchange: Exchange) -> [Exchange] {
    all.filter { $0.caller.user == exchange.caller.user && $0.caller.uid == exchange.caller.uid }
  }

  /// A program that is waiting for a touch, and that an unplaced caller may not take the reader from: one that Whorl can
  /// place, or else one on a desktop, if the caller is on none.
  func rightfulListener(againstCallerWithDisplay hasDisplay: Bool) -> Caller? {
    all.last { exchange in
      exchange.readerRequest?.isOnScreen == true
        && (!exchange.caller.isUnplaced || (exchange.facts.location.hasDisplay && !hasDisplay))
    }?.caller
  }
}
