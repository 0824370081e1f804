import Synchronization
import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// One request to whorld that may prompt the user for a finger or the password.
final class PromptedRequest: Sendable {
  /// The most requests that may be open at once. Each takes one of the user's limited connections to whorld, and some
  /// must be left for sudo and the lock screen.
  private static let mostAtOnce = 24
  /// How long a request waits for the user. This is as long as sshd waits for a login.
  private static let patience = Duration.seconds(120)
  private static let open = Mutex<[PromptedRequest]>([])

  private let request: PendingRequest
  private let places: PromptPlaces
  private let fingerProblem = FingerProblem()

  private final class FingerProblem: Sendable { let latest = Mutex<Refusal?>(nil) }

  init(shownIn places: PromptPlaces, for client: ServedProcess? = nil) {
    self.places = places
    var authenticator = Authenticator(prompt: places.prompt)
    authenticator.fallbackTitle = ""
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
    let timer = Loop.sync { [request] in Loop.Timer(after: Self.patience) { request.abort(.timedOut) } }
    let count = Self.open.withLock { open in
      open.append(self)
      return open.count
    }
    defer {
      Self.open.withLock { $0.removeAll { $0 === self } }
      withExtendedLifetime(timer) {}
    }
    do throws(Refusal) {
      guard count <= Self.mostAtOnce else { throw Refusal(.tooManyConnections, String(Self.mostAtOnce)) }
      return try request.run { () throws(Refusal) in try work(request) }
    } catch {
      let cause = error.cause == .notInteractive && error.detail.isEmpty ? whyNoFinger() ?? error : error
      places.report(cause)
      throw cause
    }
  }

  func cancel() { request.abort(.appCancel) }

  /// Cancels the open requests before the agent exits, and gives them a moment to restore terminals and close dialogs.
  static func cancelAll() {
    let requests = open.withLock { $0 }
    for request in requests { request.cancel() }
    if !requests.isEmpty { _ = waitForInput(on: [], until: Deadline(in: 300)) }
  }

  /// Returns why the finger could not be used. If there was also no place to type the password, this is the cause that
  /// the user needs to see.
  private func whyNoFinger() -> Refusal? {
    fingerProblem.latest.withLock { $0 } ?? (try? request.daemon().status())?.biometrics
  }
}
