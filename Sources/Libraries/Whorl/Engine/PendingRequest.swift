import Synchronization
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// One call of the library, from its start to its one result. Any thread may call `abort`; the other methods are only
/// for the thread that runs the request.
package final class PendingRequest: @unchecked Sendable {
  private let settings: Authenticator
  /// The backend of the task that made the request. It is saved here because the request may run on another thread.
  let backend: Backend
  private let observer: @Sendable (ScanEvent) -> Void
  private let inbox = Mailbox<PromptInput>()
  private let abortion = Mutex<Cause?>(nil)
  private var connection: Result<DaemonClient?, Refusal> = .success(nil)

  /// Registers the request with its context at once, so that an `invalidate` straight after the call finds it.
  package init(by settings: Authenticator, observer: @escaping @Sendable (ScanEvent) -> Void = { _ in }) {
    self.settings = settings
    backend = settings.backend
    self.observer = observer
    if let context = settings.context { connection = context.begin(self) }
  }

  package func abort(_ cause: Cause) {
    abortion.withLock { $0 = $0 ?? cause }
    inbox.post(.end(Refusal(cause)))
  }

  /// Runs the request's `work`, and may be called only once. After a failed authentication the connection is dropped,
  /// and with it every proof that the context held.
  package func run<Value>(_ work: () throws(Refusal) -> Value) throws(Refusal) -> Value {
    var keepsProofs = true
    defer { settings.context?.end(self, keeping: keepsProofs ? try? connection.get() : nil) }
    do throws(Refusal) {
      if try connection.get()?.isAlive == false { connection = .success(nil) }
      try checkAbortion()
      return try work()
    } catch {
      keepsProofs = error.cause.outcome == nil && abortion.withLock { $0 == nil }
      throw error
    }
  }

  package func daemon() throws(Refusal) -> DaemonClient {
    if let daemon = try connection.get() { return daemon }
    let daemon = try backend.connect(settings.origin)
    connection = .success(daemon)
    return daemon
  }

  /// Returns once the daemon has seen one of `alternatives` proven.
  package func prove(_ alternatives: [Factors], reason: String?, reusing reuse: Duration = .zero) throws(Refusal) {
    let reason = reason ?? tr("Confirm that it is you")
    guard !reason.printable().words.isEmpty else { throw Refusal(.emptyReason) }
    // An access control with no flags asks for nothing.
    guard !alternatives.contains([]) else { return _ = try daemon() }
    let challenge = Challenge(alternatives, acceptsEarlierProofs: true, screenUnlockReuse: reuse.milliseconds)
    guard case .authenticated = try send(.authenticate(challenge), reason: reason) else {
      throw DaemonClient.unexpected
    }
    try checkAbortion()
  }

  /// Runs one exchange, and shows the prompt if the daemon asks for that. `reason` may be nil, since the prompt's
  /// headline already says what is asked for.
  package func send(_ operation: WhorlWire.Operation, reason: String?) throws(Refusal) -> Reply {
    let reason = reason?.printable(limit: 300).words.joined(separator: " ")
    let mayPrompt = settings.allowsInteraction && reason != ""
    guard mayPrompt, let prompt = backend.makePrompt(settings.prompt) else {
      do {
        return try daemon().run(Request(operation, prompt: .none))
      } catch {
        guard error.cause == .proofMissing else { throw error }
        throw Refusal(reason == "" ? .emptyReason : .notInteractive)
      }
    }
    var dialog = Dialog(
      daemon: try daemon(), prompt: prompt, settings: settings, reason: reason, inbox: inbox, observer: observer)
    return try dialog.run(operation)
  }

  private func checkAbortion() throws(Refusal) { if let cause = abortion.withLock({ $0 }) { throw Refusal(cause) } }
}
