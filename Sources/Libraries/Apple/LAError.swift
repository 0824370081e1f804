import Foundation
import Whorl
import WhorlWire

// swift-format-ignore: AlwaysUseLowerCamelCase
/// The domain of every ``LAError``.
public let LAErrorDomain = "com.apple.LocalAuthentication"
/// The same as ``LAErrorDomain``.
public let kLAErrorDomain = LAErrorDomain

/// Why an evaluation failed. It converts to and from `NSError` as it does on Apple's systems.
public struct LAError: _BridgedStoredNSError {
  /// The kinds of error, with Apple's numbers.
  public enum Code: Int, _ErrorCodeProtocol, Sendable {
    /// The error that these are the codes of.
    public typealias _ErrorType = LAError

    /// The tries are used up.
    case authenticationFailed = -1
    /// The user cancelled.
    case userCancel = -2
    /// The user chose the fallback.
    case userFallback = -3
    /// The request timed out, a newer one replaced it, or the daemon shut down.
    case systemCancel = -4
    /// The account has no password, or a locked one.
    case passcodeNotSet = -5
    /// There is no reader or daemon, or the user is not at the computer.
    case biometryNotAvailable = -6
    /// No finger is enrolled.
    case biometryNotEnrolled = -7
    /// The fingerprint is locked until the password is entered.
    case biometryLockout = -8
    /// The context was invalidated or released, or the task cancelled, during the request.
    case appCancel = -9
    /// The context was invalidated earlier, or the reason is empty.
    case invalidContext = -10
    /// The policy needs a watch or another companion.
    case companionNotAvailable = -11
    /// Never occurs on Linux.
    case biometryNotPaired = -12
    /// Never occurs on Linux: an unplugged reader gives `biometryNotAvailable`.
    case biometryDisconnected = -13
    /// Never occurs on Linux.
    case invalidDimensions = -14
    /// There is no way to prompt, or `interactionNotAllowed` is set.
    case notInteractive = -1004

    /// The old name of ``biometryNotAvailable``.
    public static var touchIDNotAvailable: Code { .biometryNotAvailable }
    /// The old name of ``biometryNotEnrolled``.
    public static var touchIDNotEnrolled: Code { .biometryNotEnrolled }
    /// The old name of ``biometryLockout``.
    public static var touchIDLockout: Code { .biometryLockout }
    /// The old name of ``companionNotAvailable``.
    public static var watchNotAvailable: Code { .companionNotAvailable }
  }

  /// The same error as an `NSError`.
  public let _nsError: NSError

  /// Wraps an `NSError` of this domain.
  public init(_nsError error: NSError) { _nsError = error }

  /// The same as ``LAErrorDomain``.
  public static var _nsErrorDomain: String { LAErrorDomain }

  /// The kind of error. A number that is none of the codes reads as `authenticationFailed`.
  public var code: Code { Code(rawValue: _nsError.code) ?? .authenticationFailed }

  /// What happened and what to do next, in the user's language.
  public var localizedDescription: String { errorUserInfo[NSLocalizedDescriptionKey] as? String ?? "" }

  /// The `NSError`'s `userInfo`. If that has no description for the user, a general one for the code is added.
  public var errorUserInfo: [String: Any] {
    _nsError.userInfo.merging([NSLocalizedDescriptionKey: code.generalMessage]) { own, _ in own }
  }

  init(_ code: Code, message: String) {
    _nsError = NSError(domain: LAErrorDomain, code: code.rawValue, userInfo: [NSLocalizedDescriptionKey: message])
  }

  init(_ error: AuthenticationError) {
    let code: Code =
      switch error.code {
      case .failed: .authenticationFailed
      case .lockout: .biometryLockout
      case .notEnrolled: .biometryNotEnrolled
      case .notAvailable: .biometryNotAvailable
      case .passcodeNotSet: .passcodeNotSet
      case .userCancel: .userCancel
      case .userFallback: .userFallback
      case .systemCancel: .systemCancel
      case .appCancel: .appCancel
      case .notInteractive: .notInteractive
      case .invalidContext, .emptyReason: .invalidContext
      }
    self.init(code, message: error.message)
  }
}

extension LAError.Code {
  fileprivate var generalMessage: String {
    let cause: Cause
    switch self {
    case .companionNotAvailable: return tr("There is no companion device.")
    case .systemCancel: return tr("The system cancelled the request.")
    case .biometryNotAvailable, .invalidDimensions: return tr("The fingerprint cannot be used now.")
    case .authenticationFailed: cause = .triesUsed
    case .userCancel: cause = .userCancel
    case .userFallback: cause = .userFallback
    case .passcodeNotSet: cause = .passcodeNotSet
    case .biometryNotEnrolled: cause = .noPrints
    case .biometryLockout: cause = .lockedOnRequest
    case .appCancel: cause = .appCancel
    case .invalidContext: cause = .invalidContext
    case .biometryNotPaired, .biometryDisconnected: cause = .noReader
    case .notInteractive: cause = .notInteractive
    }
    return Refusal(cause).message
  }
}

/// Lets `as? LAError` convert an `NSError`. Without this conformance, the cast gives nil.
extension LAError: _ObjectiveCBridgeable {
  /// For the runtime's casts.
  public func _bridgeToObjectiveC() -> NSError { _nsError }

  /// For the runtime's casts.
  public static func _forceBridgeFromObjectiveC(_ source: NSError, result: inout LAError?) {
    result = LAError(_nsError: source)
  }

  /// For the runtime's casts.
  public static func _conditionallyBridgeFromObjectiveC(_ source: NSError, result: inout LAError?) -> Bool {
    result = source.domain == LAErrorDomain && Code(rawValue: source.code) != nil ? LAError(_nsError: source) : nil
    return result != nil
  }

  /// For the runtime's casts.
  public static func _unconditionallyBridgeFromObjectiveC(_ source: NSError?) -> LAError {
    source.map(LAError.init(_nsError:)) ?? LAError(.authenticationFailed)
  }
}
