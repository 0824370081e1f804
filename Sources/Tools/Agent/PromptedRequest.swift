import Synchronization
import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// One request to whorld that may prompt the user for a finger or the password.
final class PromptedRequest: Sendable {
  /// How long a request waits for the user. This is as long as sshd waits for a login.
  private static let patience = Duration.seconds(120)
  private static let open = RequestQueue<PromptedRequest>()

  private let request: PendingRequest
  private let places: PromptPlaces
  /// True for the prompt of a program on the bus. That program reports a failure itself, and sets its own time limit.
  private let isOtherProgramsPrompt: Bool
  private let client: Int32?
  /// The key, if one touch would serve all of its requests. One cancel then refuses them all.
  private let sharedKey: [UInt8]?
  /// Rings at the request's turn, or if it ends before then.
  private let turn = Doorbell()
  private let cancellation = Doorbell()
  private let fingerProblem = FingerProblem()

  private final class FingerProblem: Sendable { let latest = Mutex<Refusal?>(nil) }

  /// `wanted` is given if the request only shows another program's prompt.
  init(
    shownIn places: PromptPlaces, for client: ServedProcess? = nil, sharingKey sharedKey: [UInt8]? = nil,
    following wanted: WantedPrompt? = nil
  ) {
    self.places = places
    isOtherProgramsPrompt = wanted != nil
    self.client = client?.pid
    self.sharedKey = sharedKey
    var authenticator = Authenticator(prompt: places.prompt)
    authenticator.fallbackTitle = wanted == nil ? "" : wanted?.fallbackTitle
    authenticator.cancelTitle = wanted?.cancelTitle
    authenticator.backend.connect = { origin throws(Refusal) in
      var origin = origin
      origin.servedProcess = client?.pid
      origin.looksRemote = client?.looksRemote ?? false
      return try DaemonClient(as: origin)
    }
    request = PendingRequest(by: authenticator) { [fingerProblem] event in
      if case .fingerStopped(let error) = event { fingerProblem.latest.withLock { $0 = error.refusal } }
    }
  }

  /// Runs `work`, and blocks until the user has answered. A failure is reported to the user, unless the user or the
  /// client cancelled the request.
  func run<Value>(_ work: (PendingRequest) throws(Refusal) -> Value) throws(Refusal) -> Value {
    let timer = Loop.sync { [self] in
      isOtherProgramsPrompt ? nil : Loop.Timer(after: Self.patience) { self.end(with: .timedOut) }
    }
    Self.open.add(self, from: client, admit: turn.ring)
    defer {
      Self.open.remove(self)
      withExtendedLifetime(timer) {}
    }
    _ = waitForInput(on: [turn.descriptor.number], until: Deadline(in: Self.patience.milliseconds))
    do throws(Refusal) {
      return try request.run { () throws(Refusal) in try work(request) }
    } catch {
      let cause = error.cause == .notInteractive && error.detail.isEmpty ? whyNoFinger() ?? error : error
      if !isOtherProgramsPrompt { places.report(cause) }
      if cause.cause == .userCancel { cancelOthers(all: cause.isCancelOfAll) }
      throw cause
    }
  }

  /// Ends the request on its client's behalf.
  func cancel() {
    end(with: .appCancel)
    cancellation.ring()
  }

  func waitForCancel(atMost limit: Duration) {
    _ = waitForInput(on: [cancellation.descriptor.number], until: Deadline(in: limit.milliseconds))
  }

  private func end(with cause: Cause) {
    request.abort(cause)
    turn.ring()
  }

  /// The sheet knows only the requests that have had their turn, so the agent passes a cancel on to the others.
  private func cancelOthers(all: Bool) {
    for other in Self.open.all where other !== self && (all || (sharedKey != nil && other.sharedKey == sharedKey)) {
      other.end(with: .superseded)
    }
  }

  /// Cancels the open requests before the agent exits, and gives them a moment to restore terminals and close dialogs.
  static func cancelAll() {
    let requests = open.all
    for request in requests { request.cancel() }
    if !requests.isEmpty { _ = waitForInput(on: [], until: Deadline(in: 300)) }
  }

  /// Returns why the finger could not be used. If there was also no place to type the password, this is the cause that
  /// the user needs to see.
  private func whyNoFinger() -> Refusal? {
    fingerProblem.latest.withLock { $0 } ?? (try? request.daemon().status())?.biometrics
  }
}
