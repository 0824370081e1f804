import WhorlSystem
import WhorlWire

/// Work that needs a reader.
@Daemon package protocol ReaderJob: AnyObject, Sendable {
  /// The readers that the job would use now, all at once, or what stands in its way.
  func chooseReaders() -> Result<[ReaderState], Refusal>
  /// Whether to pause at an obstacle, rather than end.
  func waitsThrough(_ obstacle: Refusal) -> Bool
  /// Whether to try again after the reader has failed under this job.
  func retries(_ reader: ReaderState, after failure: Refusal) -> Bool
  /// Called each time that the job gets an open reader, until its request has ended.
  func use(_ reader: ReaderState) async throws(ReaderError)
  /// Called after each `use`, once any failure has been reported, and before another request gets the reader.
  func finishUsing(_ reader: ReaderState) async
  /// What a touch would be compared with. Only the simulator asks.
  var candidates: [EnrolledFinger] { get }
  /// Whether the latest touch's result is still being written. Only the simulator asks.
  var isCountingMiss: Bool { get }
}

extension ReaderJob {
  package func waitsThrough(_ obstacle: Refusal) -> Bool { false }
  package func retries(_ reader: ReaderState, after failure: Refusal) -> Bool { false }
  package func finishUsing(_ reader: ReaderState) async {}
  package var candidates: [EnrolledFinger] { [] }
  package var isCountingMiss: Bool { false }
}

/// One job's place in the queue for the readers, and what its user has been told.
@Daemon package final class ReaderRequest {
  private enum State {
    case waiting
    case paused(Refusal)
    /// The user has been asked to touch the reader.
    case inviting
    case ended(Refusal?)
  }

  package let id = newIdentifier()
  let priority: ReaderScheduler.Priority
  /// The requesting program. The requests that this one displaces are told its name.
  let program: String
  /// Whose request this is, and what for. A displaced request is told the purpose only if it is the same user's.
  var owner: (user: String, purpose: Purpose)?
  let started: Duration
  /// When another request last had a touch.
  package internal(set) var otherRequestsTouch: Duration?
  private let manager: ReaderManager
  private var state = State.waiting
  /// The readers that cannot serve this request however often it tries, and why.
  private var uselessReaders: [ReaderScheduler.ReaderID: Refusal] = [:]
  private var send: @Daemon (Progress) -> Void

  init(
    _ priority: ReaderScheduler.Priority, by program: String, at manager: ReaderManager,
    report: @escaping @Daemon (Progress) -> Void = { _ in }
  ) {
    self.priority = priority
    self.program = program
    self.started = manager.clock.timeAwake
    self.manager = manager
    self.send = report
  }

  /// A scan or an enrolment, which reports to the exchange's client and ends when the exchange is cancelled.
  package convenience init(scanningFor exchange: Exchange, at manager: ReaderManager) {
    self.init(.scan, by: exchange.caller.program, at: manager) { [weak exchange] in exchange?.send(.progress($0)) }
    owner = (exchange.caller.user, exchange.purpose)
    exchange.readerRequest = self
  }

  package var hasEnded: Bool { if case .ended = state { true } else { false } }
  package var isInviting: Bool { if case .inviting = state { true } else { false } }
  /// True until the request ends, except while it is paused because another session or another window is in front.
  var isOnScreen: Bool {
    if case .paused(let reason) = state {
      ![.inactiveSession, .dialogCovered].contains(reason.cause)
    } else {
      !hasEnded
    }
  }
  /// The readers that are still running for this request, which can be after its end.
  var readersAtWork: [ReaderState] { manager.readers(workingFor: self) }

  /// False once the reader has been taken away. What it reads from then on approves nothing.
  package func holds(_ reader: ReaderState) -> Bool { manager.isListening(on: reader, for: self) }

  func name(asToldTo other: ReaderRequest) -> String {
    guard let (user, purpose) = owner, user == other.owner?.user else { return program }
    return purpose.action == .authenticate ? purpose.program : tr("%1, to %2", purpose.program, purpose.text)
  }

  func giveUp(on reader: ReaderState, after failure: Refusal) { uselessReaders[reader.id] = failure }

  func withoutUselessReaders(_ readers: [ReaderState]) -> Result<[ReaderState], Refusal> {
    let useful = readers.filter { uselessReaders[$0.id] == nil }
    if useful.isEmpty, let failure = uselessReaders.values.first { return .failure(failure) }
    return .success(useful)
  }

  /// Joins the queue, and returns the moment that the request ends. The reader may need longer.
  package func run(_ job: any ReaderJob) async -> Refusal? {
    if !hasEnded { manager.add(self, for: job) }
    await wait { hasEnded }
    guard case .ended(let refusal) = state else { return nil }
    return refusal
  }

  func wait(atMost limit: Duration? = nil, until condition: @Daemon () -> Bool) async {
    await manager.changed.wait(atMost: limit, until: condition)
  }

  func waitUntilReleased() async { await wait { readersAtWork.isEmpty } }

  package func report(_ progress: Progress) { send(progress) }

  package func invite(_ invitation: Progress) {
    guard manager.listener?.request === self, !isInviting else { return }
    state = .inviting
    report(invitation)
    manager.changed.signal()
  }

  package func withdrawInvitation() { if isInviting { state = .waiting } }

  func pause(_ reason: Refusal) {
    if case .paused(let told) = state, told.cause == reason.cause, told.detail == reason.detail { return }
    guard !hasEnded else { return }
    state = .paused(reason)
    report(.paused(reason))
  }

  /// Ends the request, with success if `refusal` is nil. Only the first call counts.
  package func end(_ refusal: Refusal?) {
    guard !hasEnded else { return }
    state = .ended(refusal)
    send = { _ in }
    manager.remove(self)
  }

  /// The timer runs for as long as the caller keeps it.
  package func end(after delay: Duration, with cause: Cause) -> Loop.Timer {
    Loop.Timer(after: delay) { [weak self] in self?.end(Refusal(cause)) }
  }
}
