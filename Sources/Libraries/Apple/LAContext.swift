import Foundation
import Synchronization
import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Evaluates authentication policies, as Apple's class of the same name does.
open class LAContext: NSObject {
  /// The reason that keychain calls show when they are given this context.
  open var localizedReason = ""
  /// The label of the fallback. Nil is the default label; an empty one hides it.
  open var localizedFallbackTitle: String?
  /// The label for cancelling. Nil or empty is the default label.
  open var localizedCancelTitle: String?
  /// For how many seconds a finger that unlocked the screen still counts, up to 300. It never releases a secret.
  open var touchIDAuthenticationAllowableReuseDuration: TimeInterval = 0
  /// When set, whatever needs a prompt fails with `notInteractive`.
  open var interactionNotAllowed = false
  /// Has no effect.
  open var maxBiometryFailures: NSNumber?
  /// Whorl's addition: the program's own prompt, in place of the system's.
  open var prompt: (any AuthenticationPrompt)?

  private let base = Authenticator(context: AuthenticationContext())
  private let findings = Findings()

  /// Makes a context in which nothing has been proven.
  public override init() {}

  /// Releasing a context cancels its evaluation, unless that started within the last 100 ms. Most code for iOS keeps
  /// the context in a local variable, which is released as soon as the evaluation has started.
  deinit {
    findings.state.withLock { if $0.graceEnds.hasPassed { $0.request?.abort(.appCancel) } }
  }

  /// `touchID` if there is a reader. It is `none` until ``canEvaluatePolicy(_:error:)`` has been called.
  open var biometryType: LABiometryType { findings.state.withLock { $0.biometryType } }

  /// Changes when a finger is added or removed. Nil until a biometric preflight or an evaluation has succeeded.
  open var evaluatedPolicyDomainState: Data? { findings.state.withLock { $0.domainState } }

  /// The state of the fingers now.
  open var domainState: LADomainState {
    let status = try? status()
    return LADomainState(
      biometry: .init(biometryType: status?.reader == nil ? .none : .touchID, stateHash: status?.stateHash))
  }

  /// True if the policy could succeed now. Otherwise `error` says why not. It shows no prompt.
  @discardableResult open func canEvaluatePolicy(_ policy: LAPolicy, error: NSErrorPointer) -> Bool {
    var failure: LAError?
    do {
      let status = try status()
      findings.state.withLock { $0.biometryType = status.reader == nil ? .none : .touchID }
      findings.noteDomainState(of: status)
      let obstacle = policy.level == .finger ? status.biometrics : status.biometricsOrPasscode
      failure = policy.level == nil ? Self.noCompanion : obstacle.map { LAError(AuthenticationError($0)) }
    } catch let refusal {
      failure = LAError(AuthenticationError(refusal))
    }
    error?.pointee = failure?._nsError
    return failure == nil
  }

  /// Prompts for what the policy asks. `reply` is called exactly once, on a background thread.
  @preconcurrency open func evaluatePolicy(
    _ policy: LAPolicy, localizedReason: String, reply: @escaping @Sendable (Bool, (any Error)?) -> Void
  ) {
    guard let level = policy.level else { return startThread { reply(false, Self.noCompanion) } }
    let seconds = touchIDAuthenticationAllowableReuseDuration
    let reuse = seconds > 0 ? min(seconds, LATouchIDAuthenticationMaximumAllowableReuseDuration) : 0
    evaluate(level.alternatives, reason: localizedReason, reuse: .seconds(reuse), reply: reply)
  }

  /// Prompts for what the policy asks, and returns true or throws. Cancelling the task cancels the request.
  @discardableResult open func evaluatePolicy(_ policy: LAPolicy, localizedReason: String) async throws -> Bool {
    try await awaitEvaluation { evaluatePolicy(policy, localizedReason: localizedReason, reply: $0) }
  }

  /// Prompts for what an access control asks, so that keychain calls with this context then need no prompt.
  @preconcurrency open func evaluateAccessControl(
    _ accessControl: SecAccessControl, operation: LAAccessControlOperation, localizedReason: String,
    reply: @escaping @Sendable (Bool, (any Error)?) -> Void
  ) {
    evaluate(
      accessControl.rule.alternatives(fingersChanged: false), reason: localizedReason, reuse: .zero, reply: reply)
  }

  /// Prompts for what an access control asks, and returns true or throws. Keychain calls with this context then need no
  /// prompt.
  @discardableResult open func evaluateAccessControl(
    _ accessControl: SecAccessControl, operation: LAAccessControlOperation, localizedReason: String
  ) async throws -> Bool {
    try await awaitEvaluation {
      evaluateAccessControl(accessControl, operation: operation, localizedReason: localizedReason, reply: $0)
    }
  }

  /// Fails a running evaluation with `appCancel`, and all later ones with `invalidContext`.
  open func invalidate() { base.context?.invalidate() }

  /// Returns false: credentials are not supported.
  @discardableResult open func setCredential(_ credential: Data?, type: LACredentialType) -> Bool { false }

  /// Returns false: credentials are not supported.
  open func isCredentialSet(_ type: LACredentialType) -> Bool { false }

  var authenticator: Authenticator {
    var authenticator = base
    authenticator.fallbackTitle = localizedFallbackTitle
    authenticator.cancelTitle = localizedCancelTitle
    authenticator.allowsInteraction = !interactionNotAllowed
    authenticator.prompt = prompt
    return authenticator
  }

  private static var noCompanion: LAError { LAError(.companionNotAvailable) }

  private func status() throws(Refusal) -> Status {
    guard base.context?.isValid == true else { throw Refusal(.invalidContext) }
    return try base.backend.connect(authenticator.origin).status(forApp: true)
  }

  private func evaluate(
    _ alternatives: [Factors], reason: String, reuse: Duration, reply: @escaping @Sendable (Bool, (any Error)?) -> Void
  ) {
    let request = PendingRequest(by: authenticator)
    findings.state.withLock {
      $0.request = request
      $0.graceEnds = Deadline(in: 100)
    }
    startThread { [findings] in
      let result = Result { () throws(Refusal) in
        try request.run { () throws(Refusal) in
          try request.prove(alternatives, reason: reason, reusing: reuse)
          if let status = try? request.daemon().status(forApp: true) { findings.noteDomainState(of: status) }
        }
      }
      findings.state.withLock { if $0.request === request { $0.request = nil } }
      switch result {
      case .success: reply(true, nil)
      case .failure(let refusal): reply(false, LAError(AuthenticationError(refusal)))
      }
    }
  }

  /// Awaits an evaluation that `start` begins with a reply callback. The async methods go through the callback methods,
  /// so that a mock which overrides only those serves async callers too.
  private func awaitEvaluation(_ start: (@escaping @Sendable (Bool, (any Error)?) -> Void) -> Void) async throws -> Bool
  {
    let cancel: @Sendable () -> Void = { [findings] in findings.state.withLock { $0.request?.abort(.appCancel) } }
    defer { withExtendedLifetime(self) {} }
    return try await withTaskCancellationHandler {
      try await withCheckedThrowingContinuation { continuation in
        start { success, error in continuation.resume(with: error.map(Result.failure) ?? .success(success)) }
        if Task.isCancelled { cancel() }
      }
    } onCancel: {
      cancel()
    }
  }
}

/// The state that a context shares with the thread of its evaluation. It is a separate object because that thread must
/// not keep the context alive.
private final class Findings: Sendable {
  struct State {
    var biometryType = LABiometryType.none
    var domainState: Data?
    var request: PendingRequest?
    var graceEnds = Deadline(in: 0)
  }

  let state = Mutex(State())

  func noteDomainState(of status: Status) {
    state.withLock { $0.domainState = status.biometrics == nil ? status.stateHash : nil }
  }
}

extension Status {
  fileprivate var stateHash: Data? { domainState.isEmpty ? nil : Data(domainState) }
}

extension LAPolicy {
  fileprivate var level: AssuranceLevel? {
    switch self {
    case .deviceOwnerAuthenticationWithBiometrics, .deviceOwnerAuthenticationWithBiometricsOrCompanion: .finger
    case .deviceOwnerAuthentication: .fingerOrPasscode
    case .deviceOwnerAuthenticationWithCompanion, .deviceOwnerAuthenticationWithWristDetection: nil
    }
  }
}
