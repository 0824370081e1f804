import Foundation

/// What an evaluation accepts.
public enum LAPolicy: Int, Sendable {
  /// A finger.
  case deviceOwnerAuthenticationWithBiometrics = 1
  /// A finger or the password.
  case deviceOwnerAuthentication
  /// Always fails with `companionNotAvailable`.
  case deviceOwnerAuthenticationWithCompanion
  /// A finger, since there is no companion.
  case deviceOwnerAuthenticationWithBiometricsOrCompanion
  /// Always fails with `companionNotAvailable`.
  case deviceOwnerAuthenticationWithWristDetection

  /// The old name of ``deviceOwnerAuthenticationWithCompanion``.
  public static var deviceOwnerAuthenticationWithWatch: LAPolicy { .deviceOwnerAuthenticationWithCompanion }
  /// The old name of ``deviceOwnerAuthenticationWithBiometricsOrCompanion``.
  public static var deviceOwnerAuthenticationWithBiometricsOrWatch: LAPolicy {
    .deviceOwnerAuthenticationWithBiometricsOrCompanion
  }
}

/// The kind of biometric sensor.
public enum LABiometryType: Int, Sendable {
  /// There is no reader, or no preflight has been made yet.
  case none = 0
  /// A fingerprint reader.
  case touchID = 1
  /// Never reported on Linux.
  case faceID = 2
  /// Never reported on Linux.
  case opticID = 4
}

/// Credentials that a program can supply on Apple's systems. Neither is supported.
public enum LACredentialType: Int, Sendable {
  /// A password of the program's own.
  case applicationPassword = 0
  /// A smart card's PIN.
  case smartCardPIN = -3
}

/// What an access control is evaluated for. Every operation takes the same proof.
public enum LAAccessControlOperation: Int, Sendable {
  /// Adding an item.
  case createItem
  /// Reading or changing an item.
  case useItem
  /// Making a key.
  case createKey
  /// Signing with a key.
  case useKeySign
  /// Decrypting with a key.
  case useKeyDecrypt
  /// Agreeing on a key.
  case useKeyKeyExchange
}

// swift-format-ignore: AlwaysUseLowerCamelCase
/// The longest reuse duration, in seconds.
public let LATouchIDAuthenticationMaximumAllowableReuseDuration: TimeInterval = 300

/// The state of what can authenticate the user.
public final class LADomainState: NSObject, Sendable {
  /// The state of the fingers.
  public let biometry: LADomainStateBiometry
  /// The same as `biometry.stateHash`, since fingers are the only state that Whorl reports.
  public var stateHash: Data? { biometry.stateHash }

  init(biometry: LADomainStateBiometry) { self.biometry = biometry }
}

/// The state of the enrolled fingers.
public final class LADomainStateBiometry: NSObject, Sendable {
  /// The kind of sensor.
  public let biometryType: LABiometryType
  /// Changes whenever a finger is added or removed. Nil with no fingers.
  public let stateHash: Data?

  init(biometryType: LABiometryType, stateHash: Data?) {
    self.biometryType = biometryType
    self.stateHash = stateHash
  }
}
