import WhorlClient
import WhorlSystem
import WhorlWire

/// What a user has to prove.
public enum AssuranceLevel: Sendable, CaseIterable {
  /// A finger or the password. It works with no reader and no prints.
  case fingerOrPasscode
  /// A finger.
  case finger
  /// The password.
  case passcode
  /// A finger, and the password.
  case fingerAndPasscode
  /// A finger, and a one-time code that `whorl otp` has set up.
  case fingerAndCode

  package var alternatives: [Factors] {
    switch self {
    case .fingerOrPasscode: [.finger, .passcode]
    case .finger: [.finger]
    case .passcode: [.passcode]
    case .fingerAndPasscode: [[.finger, .passcode]]
    case .fingerAndCode: [[.finger, .code]]
    }
  }
}

/// Asks the user at the computer to prove that they own this account.
///
///     try await Authenticator().authenticate(reason: "Open your notes")
///
/// Every call asks anew, unless the authenticator has a ``context``. Cancelling the task cancels the request.
public struct Authenticator: Sendable {
  /// The program's own prompt. When nil, the sheet is used on a desktop that has it, and otherwise the terminal
  /// or pinentry.
  public var prompt: (any AuthenticationPrompt)?
  /// The label of the fallback button in a finger-only prompt. Nil is the default label; an empty one hides the button.
  /// In a prompt that takes the password, it labels the password's button.
  public var fallbackTitle: String?
  /// The label for cancelling. Nil or empty is the default label.
  public var cancelTitle: String?
  /// When false, a request that needs a prompt fails with `notInteractive`.
  public var allowsInteraction = true
  /// For how long a finger that unlocked the screen still counts: five minutes at most. It never releases a secret.
  public var reuseDuration = Duration.zero
  /// Remembers what has been proven, so that later requests pass without a prompt.
  public var context: AuthenticationContext?

  /// The backend of an authenticator that was made inside `SimulatedReader.run`, or that the CLI has set. If this is
  /// nil, each request uses the current backend, which `SimulatedReader.install()` can change.
  private var ownBackend = Backend.forTask

  package var backend: Backend {
    get { ownBackend ?? Backend.current }
    set { ownBackend = newValue }
  }

  /// Makes an authenticator that uses the system's prompt, unless it is given one.
  public init(prompt: (any AuthenticationPrompt)? = nil, context: AuthenticationContext? = nil) {
    self.prompt = prompt
    self.context = context
  }

  /// Returns only if the user has proven what `level` asks.
  ///
  /// - Parameters:
  ///   - reason: Why the program is asking, for the user. Nil gives a general one; an empty one is an error.
  ///   - level: What to prove.
  public func authenticate(reason: String? = nil, level: AssuranceLevel = .fingerOrPasscode)
    async throws(AuthenticationError)
  {
    do {
      try await perform { (request) throws(Refusal) in
        try request.prove(level.alternatives, reason: reason, reusing: reuseDuration)
      }
    } catch {
      throw AuthenticationError(error)
    }
  }

  /// Asks for the password alone. It also lifts a lockout.
  public func authenticateWithPasscode(reason: String? = nil) async throws(AuthenticationError) {
    try await authenticate(reason: reason, level: .passcode)
  }

  /// Authenticates, and yields what happens on the way. The sequence ends normally only on success, and otherwise
  /// throws an ``AuthenticationError``. Leaving the loop cancels the request.
  public func scanEvents(reason: String? = nil, level: AssuranceLevel = .finger) -> some AsyncSequence<
    ScanEvent, any Error
  > & Sendable {
    let (stream, continuation) = AsyncThrowingStream.makeStream(of: ScanEvent.self)
    let request = PendingRequest(by: self) { continuation.yield($0) }
    continuation.onTermination = { _ in request.abort(.appCancel) }
    startThread {
      do throws(Refusal) {
        try request.run { () throws(Refusal) in
          try request.prove(level.alternatives, reason: reason, reusing: reuseDuration)
        }
        continuation.finish()
      } catch {
        continuation.finish(throwing: AuthenticationError(error))
      }
    }
    return ScanEventSequence(stream: stream)
  }

  /// Whether a request could succeed now, and how to label a button for it. It shows no prompt.
  public func availability() async -> Availability {
    await onOwnThread { [backend, origin] in
      Availability(Result { () throws(Refusal) in try backend.connect(origin).status(forApp: true) })
    }
  }

  package var origin: Origin {
    var origin = Origin(user: backend.user)
    // Tell the daemon if the prompt is in a window, so that it does not refuse a program that was started with `&` as a
    // background job. The user can see that window.
    let hasSheet = SheetProgram(environment: Subprocess.environment) != nil
    origin.isGraphical = prompt != nil || hasSheet || (Terminal() == nil && Pinentry.Program() != nil)
    return origin
  }

  /// Runs blocking work for one request on a thread of its own, and ties it to the task's cancellation.
  package func perform<Value: Sendable>(
    _ work: @escaping @Sendable (PendingRequest) throws(Refusal) -> Value
  ) async throws(Refusal) -> Value {
    let request = PendingRequest(by: self)
    let result = await withTaskCancellationHandler {
      await onOwnThread { Result { () throws(Refusal) in try request.run { () throws(Refusal) in try work(request) } } }
    } onCancel: {
      request.abort(.appCancel)
    }
    return try result.get()
  }
}

/// Wraps the stream of events so that cancelling the task throws. A plain stream would just end, and a normal end of
/// this sequence means success.
private struct ScanEventSequence: AsyncSequence, Sendable {
  let stream: AsyncThrowingStream<ScanEvent, any Error>

  struct AsyncIterator: AsyncIteratorProtocol {
    var base: AsyncThrowingStream<ScanEvent, any Error>.Iterator

    mutating func next(isolation actor: isolated (any Actor)?) async throws -> ScanEvent? {
      if let event = try await base.next(isolation: actor) { return event }
      if Task.isCancelled { throw AuthenticationError(Refusal(.appCancel)) }
      return nil
    }
  }

  func makeAsyncIterator() -> AsyncIterator { AsyncIterator(base: stream.makeAsyncIterator()) }
}

/// What can be asked of the user now.
public struct Availability: Sendable {
  /// Why a finger cannot be used; nil if it can.
  public let fingerError: AuthenticationError?
  /// Why the password cannot be used; nil if it can.
  public let passcodeError: AuthenticationError?

  init(_ status: Result<Status, Refusal>) {
    switch status {
    case .success(let status):
      fingerError = status.biometrics.map { .init($0) }
      passcodeError = status.biometricsOrPasscode.map { .init($0) }
    case .failure(let refusal):
      fingerError = AuthenticationError(refusal)
      passcodeError = AuthenticationError(refusal)
    }
  }

  /// True if a finger can be used now.
  public var canUseFinger: Bool { fingerError == nil }
  /// True if ``Authenticator/authenticate(reason:level:)`` could succeed at its default level.
  public var canAuthenticate: Bool { passcodeError == nil }
  /// A label for the button that starts a request, in the user's language.
  public var buttonLabel: String { canUseFinger ? tr("Unlock with fingerprint") : tr("Unlock with password") }
  /// The name of that button's icon in the desktop's icon theme.
  public var iconName: String { canUseFinger ? "auth-fingerprint-symbolic" : "dialog-password-symbolic" }
}
