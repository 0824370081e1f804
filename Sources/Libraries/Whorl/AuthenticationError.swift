import WhorlWire

/// How an authentication ended.
public typealias Outcome = WhorlWire.Outcome
/// What to do differently after a poor scan.
public typealias Hint = WhorlWire.Hint

/// Why an authentication did not succeed, and what a program should do about it.
///
/// Nothing in this library tries again by itself. Whether to ask again is for the user to decide.
public struct AuthenticationError: Error, Sendable, CustomStringConvertible {
  /// The kinds of error.
  public enum Code: Sendable, CaseIterable {
    /// The tries are used up.
    case failed
    /// The fingerprint is locked until the password is entered.
    case lockout
    /// No finger is enrolled, or one-time codes are not set up.
    case notEnrolled
    /// There is no reader or daemon, or the user is not at the computer.
    case notAvailable
    /// The account has no password.
    case passcodeNotSet
    /// The user cancelled.
    case userCancel
    /// The user chose the fallback.
    case userFallback
    /// The request timed out, or the system ended it.
    case systemCancel
    /// The task was cancelled, or the context was invalidated during the request.
    case appCancel
    /// There is no way to prompt, or prompts are not allowed.
    case notInteractive
    /// The context was invalidated earlier.
    case invalidContext
    /// The reason is empty. This is a mistake in the program.
    case emptyReason
  }

  /// What the user can do to get past an error.
  public enum Recovery: Sendable {
    /// Enrol a finger; see ``FingerprintSettings``.
    case enrol
    /// Give the account a password.
    case setPassword
    /// Enter the password; see ``Authenticator/authenticateWithPasscode(reason:)``.
    case enterPassword
    /// Run `whorl otp`.
    case setUpCodes
  }

  package let refusal: Refusal

  package init(_ refusal: Refusal) { self.refusal = refusal }

  /// The kind of error.
  public var code: Code {
    switch refusal.cause {
    case .notInteractive: return .notInteractive
    case .invalidContext: return .invalidContext
    case .emptyReason: return .emptyReason
    default: break
    }
    return switch refusal.outcome {
    case .failed: .failed
    case .lockout: .lockout
    case .notEnrolled: .notEnrolled
    case .notAvailable, .success: .notAvailable
    case .passcodeNotSet: .passcodeNotSet
    case .userCancel: .userCancel
    case .userFallback: .userFallback
    case .systemCancel: .systemCancel
    case .appCancel: .appCancel
    }
  }

  /// What happened and what to do next, for the user, in their language.
  public var message: String { refusal.message }

  /// The same as ``message``.
  public var description: String { message }

  /// The same as ``message``.
  public var localizedDescription: String { message }

  /// What the user can do to get past this error, or nil if there is nothing to offer.
  public var recovery: Recovery? {
    switch code {
    case .notEnrolled: refusal.cause == .codeNotSetUp ? .setUpCodes : .enrol
    case .passcodeNotSet: .setPassword
    case .failed, .lockout, .userFallback: .enterPassword
    case .notAvailable:
      [.noDaemon, .daemonNotAnswering, .untrustedDaemon, .badMessage].contains(refusal.cause) ? nil : .enterPassword
    case .userCancel, .systemCancel, .appCancel, .notInteractive, .invalidContext, .emptyReason: nil
    }
  }

  /// True if the program should show no error, because the user or the program ended the request, or nobody is
  /// watching.
  public var isSilent: Bool { [.userCancel, .userFallback, .systemCancel, .appCancel].contains(code) }
}
