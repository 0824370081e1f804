import Synchronization
import WhorlClient
import WhorlWire

/// Remembers what the user has proven, so that one touch can serve several requests.
///
/// The daemon keeps the proof, for this process alone. The proof serves only requests that its factors satisfy. It ends
/// after ten minutes, or with a lockout, a screen lock, a failed request or ``invalidate()``.
public final class AuthenticationContext: Sendable {
  private enum State {
    /// No request is running. The daemon ties the proofs to the connection, if there is one. The clock identifies the
    /// backend that the connection belongs to.
    case idle(DaemonClient?, on: ProgramClock? = nil)
    /// A request is using the connection. `keepsConnection` turns false if the proofs are ended meanwhile, and the
    /// connection is then dropped after the request.
    case running(PendingRequest, keepsConnection: Bool)
    case invalid
  }

  private let state = Mutex(State.idle(nil))

  /// Makes a context in which nothing has been proven.
  public init() {}

  /// Forgets the proofs. A running request fails with `appCancel`, and later ones with `invalidContext`.
  public func invalidate() {
    state.withLock {
      if case .running(let request, _) = $0 { request.abort(.appCancel) }
      $0 = .invalid
    }
  }

  /// Ends what has been proven so far. The context stays valid, and a running request may still succeed.
  func forgetProofs() {
    state.withLock {
      switch $0 {
      case .idle: $0 = .idle(nil)
      case .running(let request, _): $0 = .running(request, keepsConnection: false)
      case .invalid: break
      }
    }
  }

  package var isValid: Bool { state.withLock { if case .invalid = $0 { false } else { true } } }

  /// Makes `request` the running one, and returns the kept connection, if any. A request that is still running is
  /// aborted as superseded.
  func begin(_ request: PendingRequest) -> Result<DaemonClient?, Refusal> {
    state.withLock {
      var connection: DaemonClient?
      switch $0 {
      case .invalid: return .failure(Refusal(.invalidContext))
      case .running(let older, _): older.abort(.superseded)
      // Reuse the connection only with the same backend, because a test may have installed another daemon since.
      case .idle(let kept, let clock): connection = clock === request.backend.clock ? kept : nil
      }
      $0 = .running(request, keepsConnection: true)
      return .success(connection)
    }
  }

  func end(_ request: PendingRequest, keeping connection: DaemonClient?) {
    state.withLock {
      guard case .running(let running, let keepsConnection) = $0, running === request else { return }
      $0 = .idle(keepsConnection ? connection : nil, on: request.backend.clock)
    }
  }
}
