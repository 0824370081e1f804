import WhorlSystem
import WhorlWire

/// One request, from its arrival to its result: what the daemon tells the client, and what the client answers.
@Daemon package final class Exchange {
  package enum VaultWait { case none, asking, openedElsewhere }

  package let client: Client
  package let request: Request
  package let job: any Job
  package let facts: FactFinder
  private let factors: FactorChecks
  /// Signalled at each answer and at a cancel.
  package let changed = Condition()

  /// Nil while the PAM module has yet to ask for its scan.
  private(set) var scanOptions: ScanOptions?
  /// Names this request's dialog, once there is one. Only the client is told it, and nobody can guess it.
  package private(set) var dialogToken: Int64?
  private var dialogIsShown = false
  /// True while the client says that its prompt is not in front of the user.
  private(set) var dialogIsCovered = false
  /// Keeps the reader open while the dialog is appearing.
  var earlyOpening: EarlyOpening?
  /// What the user has done during this request. It is only for their history, and no decision reads it.
  package internal(set) var tally = ProofTally()
  /// While the user is being asked, the scope in which another request's proof would serve this one too.
  var sharedScope: Proof.Scope?
  /// True once another request has left a proof in `sharedScope`. That ends the prompt.
  var isServedByAnother = false
  /// The index, in `Label.accounts`, of the account that the user has picked in the dialog.
  package private(set) var chosenAccount: Int?
  private var chooser: Int32?
  /// True once the user has approved the choice that was showing.
  var choiceIsFinal = false
  private var answer: SecretBytes?
  package private(set) var cancellation: Refusal?
  /// The scan or enrolment that this request has started, which a cancel ends.
  var readerRequest: ReaderRequest?
  package var send: @Daemon (Event) -> Void
  /// What was typed at the hidden prompts of a password stack that accepted it. It is kept only for the keyring and
  /// for the vault.
  package internal(set) var acceptedAnswers: [SecretBytes] = []
  /// Whether the user is being asked to open the vault. That question ends early if another request opens it.
  package var vaultWait = VaultWait.none
  /// What the user's watchers have been told of the scan that is running.
  var scanNotice: ScanNotice?
  /// True once this request has been granted `watchScans`.
  var watchesScans = false
  /// The request of a program on the bus, whose prompt this request's client is showing.
  package var shownRequest: Exchange?
  /// The latest verdict that has been logged for this request.
  var lastVerdict: Verdict?

  init(
    _ request: Request, job: any Job, from client: Client, facts: FactFinder, factors: FactorChecks,
    send: @escaping @Daemon (Event) -> Void
  ) {
    self.request = request
    self.job = job
    self.factors = factors
    self.client = client
    self.facts = facts
    self.send = send
    scanOptions = request.prompt == .pamModule ? nil : request.scan
  }

  package var caller: Caller { client.caller }

  package var purpose: Purpose {
    let label = job.label
    let program = facts.requester?.executable ?? Executable(pid: caller.peer.pid, path: caller.program)
    let action = label.action == .other && vaultWait != .none ? .openVault : label.action
    let object = label.action == .other ? nil : label.object
    var purpose = Purpose(program: program.path, pid: program.pid, action: action, object: object ?? "")
    purpose.claim = label.claim
    purpose.reuseSeconds = label.reuseSeconds
    purpose.account = chosenAccount.flatMap { label.accounts.dropFirst($0).first } ?? label.account
    purpose.accounts = label.accounts
    purpose.isInstalled = facts.requester?.isInstalled ?? false
    purpose.flatpakID = facts.requester?.flatpakID
    purpose.isThroughAgent = facts.requester?.isThroughAgent ?? false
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

  package func noteDialog(isInFront: Bool) {
    if isInFront { dialogIsShown = true }
    dialogIsCovered = !isInFront
    changed.signal()
    if readerRequest?.hasEnded == false { factors.scanning.readers.reassess() }
  }

  /// Only the process that has chosen first can choose again. Otherwise the asking program could change the account
  /// behind the back of the sheet that shows it.
  package func choose(account index: Int, by process: Int32) throws(Refusal) {
    guard !job.label.accounts.isEmpty else { return }
    guard chooser ?? process == process else { throw Refusal(.nothingWaiting) }
    chooser = process
    if !choiceIsFinal, job.label.accounts.indices.contains(index) { chosenAccount = index }
  }

  /// Cancels the request. Its result follows in a moment, but the reader may take longer to stop.
  package func cancel(_ cause: Cause) { cancel(with: Refusal(cause)) }

  package func cancel(with reason: Refusal) {
    let refusal = cancellation ?? reason
    cancellation = refusal
    readerRequest?.end(refusal)
    changed.signal()
  }

  package func isUsing(_ reader: ReaderState) -> Bool {
    readerRequest?.readersAtWork.contains { $0 === reader } == true
  }

  /// Cancels a driver that has reported its result, instead of leaving it the usual moment to finish.
  package func cancelFinishingDriver() {
    for reader in readerRequest?.readersAtWork ?? [] { reader.fingerWait?.cancelIfFinishing() }
  }

  package func waitUntilReaderIsFree() async { await readerRequest?.waitUntilReleased() }

  // MARK: For the core and the features

  package var hasAnswer: Bool { answer != nil }

  package func takeAnswer() -> SecretBytes? { answer.take() }

  package func throwIfCancelled() throws(Refusal) { if let cancellation { throw cancellation } }

  /// Returns when the condition holds, and throws if the request is cancelled first.
  package func wait(until condition: @Daemon () -> Bool) async throws(Refusal) {
    await changed.wait { isInterrupted || condition() }
    try throwIfCancelled()
    if isInterrupted { throw Refusal(.superseded) }
  }

  private var isInterrupted: Bool { cancellation != nil || vaultWait == .openedElsewhere || isServedByAnother }

  package func noteVaultOpened() {
    guard vaultWait == .asking else { return }
    vaultWait = .openedElsewhere
    changed.signal()
  }

  /// Returns once the client's dialog is on the screen. A request has one dialog, however many times this is called.
  package func showDialog(steps: [Factors]) async throws(Refusal) {
    if dialogToken == nil {
      let token = Int64.random(in: 1 ... .max)
      dialogToken = token
      send(.openDialog(user: caller.user, steps: steps, purpose, token: token))
    }
    try await wait { dialogIsShown }
  }

  /// Returns nil for a notice, after a cancel, after five minutes, or once `isAbandoned`. An answer that was typed
  /// ahead is taken without asking.
  package func ask(_ question: Question, unless isAbandoned: @Daemon () -> Bool = { false }) async -> SecretBytes? {
    func isOver() -> Bool { isInterrupted || isAbandoned() }
    guard !isOver() else { return nil }
    if question.style == .notice || !hasAnswer { send(.question(question)) }
    guard question.style != .notice else { return nil }
    await changed.wait(atMost: .seconds(300)) { hasAnswer || isOver() }
    return isOver() ? nil : takeAnswer()
  }

  /// Asks for the login password now, for a vault that has to be opened in the middle of this request. The proof is
  /// kept for the connection, so that the rest of the same command does not ask again.
  package func provePassword() async throws(Refusal) {
    if request.prompt == .dialog {
      _ = try await DialogStep(for: .passcode, in: self, checks: factors).run()
    } else {
      try await factors.run(PasswordCheck(in: self, given: nil))
    }
    factors.users.keepProofs(of: facts.scope, in: client.proofScope)
  }
}

/// What a request has asked of its user, and what they gave.
package struct ProofTally: Sendable {
  package internal(set) var wasNeeded = false
  package internal(set) var given = Factors()
  package internal(set) var misses = 0
}

/// The exchanges that have not ended yet.
@Daemon package final class OpenExchanges {
  var all: [Exchange] = []

  package func ofSameUser(as exchange: Exchange) -> [Exchange] {
    all.filter { $0.caller.user == exchange.caller.user && $0.caller.uid == exchange.caller.uid }
  }

  /// Ends the prompts of the requests that are waiting for a proof which this one has just left in `scope`.
  func releaseOthers(waitingFor scope: Proof.Scope, besides exchange: Exchange) {
    for other in ofSameUser(as: exchange) where other !== exchange && other.sharedScope == scope {
      other.isServedByAnother = true
      other.changed.signal()
    }
  }

  /// A program that is waiting for a touch, and has priority over a caller that `isUnknownHost`. That is any program which
  /// is not unplaced itself. If the caller has no display, it is also an unplaced program that has one.
  func programWithPriority(againstCallerWithDisplay hasDisplay: Bool) -> Caller? {
    all.last { exchange in
      exchange.readerRequest?.isOnScreen == true
        && (!exchange.caller.isUnknownHost || (exchange.facts.location.hasDisplay && !hasDisplay))
    }?.caller
  }
}
