import WhorlBus
import WhorlWire

/// The names and the errors of org.whorl.Whorl1. docs/reference/programs.md describes them.
package enum ProgramInterface {
  package static let name = "org.whorl.Whorl1"
  package static let path = "/org/whorl/Whorl1"
  /// Goes up when a method, an option or an error is added.
  static let version: UInt32 = 1

  static let members: BusInterface = {
    let secret: [BusInterface.Argument] = [("service", "s"), ("account", "s")]
    let options: BusInterface.Argument = ("options", "a{ss}")
    return BusInterface(
      name,
      [
        .method("CheckAvailability", taking: [("policy", "s")]),
        .method("Authenticate", taking: [("policy", "s"), ("reason", "s"), options]),
        .method("Cancel", taking: [("handle", "s")]),
        .method("StoreSecret", taking: secret + [("value", "ay"), options]),
        .method("HasSecret", taking: secret + [options], returning: [("exists", "b")]),
        .method("ReleaseSecret", taking: secret + [("reason", "s"), options], returning: [("value", "ay")]),
        .method("DeleteSecret", taking: secret + [options]),
        .property("Version", type: "u"),
      ])
  }()

  static func error(for refusal: Refusal, in method: String) -> BusError {
    BusError(name + ".Error." + errorName(for: refusal.cause, in: method), refusal.message)
  }

  /// These are the codes of the Swift library's `AuthenticationError` and `KeychainError`.
  package static func errorName(for cause: Cause, in method: String) -> String {
    switch cause {
    case .notInteractive: return "NotInteractive"
    case .itemNotFound: return "NotFound"
    case .itemVoided, .tpmCleared: return "Void"
    case .itemDamaged: return "Damaged"
    case .itemTooLarge, .tooManyItems, .tooManyDeleted, .tooManyRequests: return "LimitExceeded"
    case .badRequest, .emptyReason, .itemAmbiguous: return "InvalidArgument"
    case .vaultKeyUnavailable, .storageFailure, .tpmFailure, .cryptoFailure:
      return method.hasSuffix("Secret") ? "Storage" : "NotAvailable"
    default: break
    }
    return switch Refusal(cause).outcome {
    case .failed: "Failed"
    case .lockout: "Lockout"
    case .notEnrolled: "NotEnrolled"
    case .notAvailable, .success: "NotAvailable"
    case .passcodeNotSet: "PasscodeNotSet"
    case .userCancel: "UserCancel"
    case .userFallback: "UserFallback"
    case .systemCancel: "SystemCancel"
    case .appCancel: "AppCancel"
    }
  }
}
