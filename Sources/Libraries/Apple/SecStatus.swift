import Foundation
import WhorlWire

/// No error.
public let errSecSuccess: OSStatus = 0
/// That class of item is not supported.
public let errSecUnimplemented: OSStatus = -4
/// The limit on items has been reached.
public let errSecDiskFull: OSStatus = -34
/// The daemon cannot use its files.
public let errSecIO: OSStatus = -36
/// A parameter is not valid.
public let errSecParam: OSStatus = -50
/// Never occurs on Linux.
public let errSecAllocate: OSStatus = -108
/// The request was cancelled.
public let errSecUserCanceled: OSStatus = -128
/// The keychain is not available.
public let errSecNotAvailable: OSStatus = -25291
/// Authentication failed.
public let errSecAuthFailed: OSStatus = -25293
/// The item exists already.
public let errSecDuplicateItem: OSStatus = -25299
/// The item was not found.
public let errSecItemNotFound: OSStatus = -25300
/// The item is too large.
public let errSecDataTooLarge: OSStatus = -25302
/// A prompt is needed, and is not allowed or not possible.
public let errSecInteractionNotAllowed: OSStatus = -25308
/// Never occurs on Linux.
public let errSecInteractionRequired: OSStatus = -25315
/// The item is damaged.
public let errSecDecode: OSStatus = -26275
/// The call needs an entitlement, which only an app that Apple has signed can have.
public let errSecMissingEntitlement: OSStatus = -34018
/// The same as ``errSecSuccess``.
public let noErr: OSStatus = 0

// swift-format-ignore: AlwaysUseLowerCamelCase
/// Describes a status in the user's language.
public func SecCopyErrorMessageString(_ status: OSStatus, _ reserved: UnsafeMutableRawPointer?) -> CFString? {
  let message =
    switch status {
    case errSecSuccess: tr("No error.")
    case errSecUnimplemented: tr("That class of item is not supported.")
    case errSecDiskFull: tr("The limit on items has been reached.")
    case errSecIO: tr("The daemon cannot use its files.")
    case errSecParam: tr("A parameter is not valid.")
    case errSecAllocate: tr("Memory could not be allocated.")
    case errSecUserCanceled: tr("The request was cancelled.")
    case errSecNotAvailable: tr("The keychain is not available.")
    case errSecAuthFailed: tr("Authentication failed.")
    case errSecDuplicateItem: tr("The item exists already.")
    case errSecItemNotFound: tr("The item was not found.")
    case errSecDataTooLarge: tr("The item is too large.")
    case errSecInteractionNotAllowed: tr("A prompt is needed, and is not allowed or not possible.")
    case errSecInteractionRequired: tr("A prompt is needed.")
    case errSecDecode: tr("The item is damaged.")
    case errSecVerifyFailed: tr("The signature is not valid.")
    case errSecMissingEntitlement: tr("An entitlement is missing.")
    default: tr("The keychain reported the error %1.", String(status))
    }
  return NSString(string: message)
}

extension Refusal {
  var status: OSStatus {
    switch cause {
    case .itemNotFound, .itemVoided, .keyNotFound, .keyVoided, .tpmCleared: errSecItemNotFound
    case .itemExists, .keyExists: errSecDuplicateItem
    case .itemDamaged, .keyDamaged: errSecDecode
    case .itemTooLarge: errSecDataTooLarge
    case .tooManyItems, .tooManyKeys, .tooManyDeleted: errSecDiskFull
    case .badRequest, .emptyReason, .itemAmbiguous: errSecParam
    case .unsupported: errSecUnimplemented
    case .storageFailure: errSecIO
    case .notInteractive: errSecInteractionNotAllowed
    case .proofMissing, .invalidContext: errSecAuthFailed
    default:
      switch outcome {
      case .userCancel, .userFallback, .appCancel, .systemCancel: errSecUserCanceled
      case .failed, .lockout, .notEnrolled, .passcodeNotSet: errSecAuthFailed
      case .notAvailable, .success: errSecNotAvailable
      }
    }
  }
}
