import Foundation
import WhorlCrypto

/// How a key is to be used.
public struct SecKeyAlgorithm: RawRepresentable, Hashable, Sendable {
  /// The parts of the algorithm's name, such as `algid`, `sign`, `ECDSA`, `message-X962` and `SHA256`.
  private let parts: [String]

  /// Apple's name for the algorithm.
  public var rawValue: CFString { NSString(string: parts.joined(separator: ":")) }

  /// Makes an algorithm from Apple's name for it.
  public init(rawValue: CFString) { parts = (rawValue as String).components(separatedBy: ":") }

  private init(_ name: String) { self.init(rawValue: NSString(string: "algid:" + name)) }

  var isSignature: Bool { parts.starts(with: ["algid", "sign", "ECDSA"]) }
  var isKeyExchange: Bool { parts.starts(with: ["algid", "keyexchange"]) }
  var encryption: ECIES? {
    guard parts.starts(with: ["algid", "encrypt", "ECIES"]), parts.contains("SHA256") else { return nil }
    return ["AESGCM": false, "AESGCM-KDFIV": true][parts.last].map(ECIES.init)
  }
  var takesMessage: Bool { parts.contains { $0.hasPrefix("message-") } }
  var isDER: Bool { parts.contains { $0.hasSuffix("X962") } }
  var digest: Hash? { parts.last.flatMap(Hash.init) }

  /// Signs a digest of any kind; the signature is DER.
  public static let ecdsaSignatureDigestX962 = Self("sign:ECDSA:digest-X962")
  /// Signs a SHA1 digest; the signature is DER.
  public static let ecdsaSignatureDigestX962SHA1 = Self("sign:ECDSA:digest-X962:SHA1")
  /// Signs a SHA224 digest; the signature is DER.
  public static let ecdsaSignatureDigestX962SHA224 = Self("sign:ECDSA:digest-X962:SHA224")
  /// Signs a SHA256 digest; the signature is DER.
  public static let ecdsaSignatureDigestX962SHA256 = Self("sign:ECDSA:digest-X962:SHA256")
  /// Signs a SHA384 digest; the signature is DER.
  public static let ecdsaSignatureDigestX962SHA384 = Self("sign:ECDSA:digest-X962:SHA384")
  /// Signs a SHA512 digest; the signature is DER.
  public static let ecdsaSignatureDigestX962SHA512 = Self("sign:ECDSA:digest-X962:SHA512")
  /// Signs a message by its SHA1; the signature is DER.
  public static let ecdsaSignatureMessageX962SHA1 = Self("sign:ECDSA:message-X962:SHA1")
  /// Signs a message by its SHA224; the signature is DER.
  public static let ecdsaSignatureMessageX962SHA224 = Self("sign:ECDSA:message-X962:SHA224")
  /// Signs a message by its SHA256; the signature is DER.
  public static let ecdsaSignatureMessageX962SHA256 = Self("sign:ECDSA:message-X962:SHA256")
  /// Signs a message by its SHA384; the signature is DER.
  public static let ecdsaSignatureMessageX962SHA384 = Self("sign:ECDSA:message-X962:SHA384")
  /// Signs a message by its SHA512; the signature is DER.
  public static let ecdsaSignatureMessageX962SHA512 = Self("sign:ECDSA:message-X962:SHA512")
  /// Signs a digest of any kind; the signature is r and s.
  public static let ecdsaSignatureRFC4754 = Self("sign:ECDSA:RFC4754")
  /// Signs a SHA256 digest; the signature is r and s.
  public static let ecdsaSignatureDigestRFC4754SHA256 = Self("sign:ECDSA:digest-RFC4754:SHA256")
  /// Signs a message by its SHA256; the signature is r and s.
  public static let ecdsaSignatureMessageRFC4754SHA256 = Self("sign:ECDSA:message-RFC4754:SHA256")

  /// Gives the shared secret itself.
  public static let ecdhKeyExchangeStandard = Self("keyexchange:ECDH")
  /// Derives a key from the shared secret, with SHA1.
  public static let ecdhKeyExchangeStandardX963SHA1 = Self("keyexchange:ECDH:KDFX963:SHA1")
  /// Derives a key from the shared secret, with SHA224.
  public static let ecdhKeyExchangeStandardX963SHA224 = Self("keyexchange:ECDH:KDFX963:SHA224")
  /// Derives a key from the shared secret, with SHA256.
  public static let ecdhKeyExchangeStandardX963SHA256 = Self("keyexchange:ECDH:KDFX963:SHA256")
  /// Derives a key from the shared secret, with SHA384.
  public static let ecdhKeyExchangeStandardX963SHA384 = Self("keyexchange:ECDH:KDFX963:SHA384")
  /// Derives a key from the shared secret, with SHA512.
  public static let ecdhKeyExchangeStandardX963SHA512 = Self("keyexchange:ECDH:KDFX963:SHA512")
  /// Gives the shared secret itself.
  public static let ecdhKeyExchangeCofactor = Self("keyexchange:ECDHC")
  /// Derives a key from the shared secret, with SHA1.
  public static let ecdhKeyExchangeCofactorX963SHA1 = Self("keyexchange:ECDHC:KDFX963:SHA1")
  /// Derives a key from the shared secret, with SHA224.
  public static let ecdhKeyExchangeCofactorX963SHA224 = Self("keyexchange:ECDHC:KDFX963:SHA224")
  /// Derives a key from the shared secret, with SHA256.
  public static let ecdhKeyExchangeCofactorX963SHA256 = Self("keyexchange:ECDHC:KDFX963:SHA256")
  /// Derives a key from the shared secret, with SHA384.
  public static let ecdhKeyExchangeCofactorX963SHA384 = Self("keyexchange:ECDHC:KDFX963:SHA384")
  /// Derives a key from the shared secret, with SHA512.
  public static let ecdhKeyExchangeCofactorX963SHA512 = Self("keyexchange:ECDHC:KDFX963:SHA512")

  /// Encrypts with AES-GCM, whose IV is zeros.
  public static let eciesEncryptionStandardX963SHA256AESGCM = Self("encrypt:ECIES:ECDH:KDFX963:SHA256:AESGCM")
  /// Encrypts with AES-GCM, whose IV is derived with its key.
  public static let eciesEncryptionStandardVariableIVX963SHA256AESGCM = Self(
    "encrypt:ECIES:ECDH:KDFX963:SHA256:AESGCM-KDFIV")
  /// The same as the standard algorithm, since the cofactor of P-256 is 1.
  public static let eciesEncryptionCofactorX963SHA256AESGCM = Self("encrypt:ECIES:ECDHC:KDFX963:SHA256:AESGCM")
  /// The same as the standard algorithm with a variable IV.
  public static let eciesEncryptionCofactorVariableIVX963SHA256AESGCM = Self(
    "encrypt:ECIES:ECDHC:KDFX963:SHA256:AESGCM-KDFIV")
}

/// What a key can be asked to do.
public enum SecKeyOperationType: CFIndex, Sendable {
  /// Make a signature.
  case sign
  /// Check a signature.
  case verify
  /// Encrypt to a public key.
  case encrypt
  /// Decrypt with a private key.
  case decrypt
  /// Agree on a shared secret.
  case keyExchange
}

/// The name of a parameter of a key exchange.
public struct SecKeyKeyExchangeParameter: RawRepresentable, Hashable, Sendable {
  private let name: String

  /// Apple's name for the parameter.
  public var rawValue: CFString { NSString(string: name) }

  /// Makes a parameter from Apple's name for it.
  public init(rawValue: CFString) { name = rawValue as String }

  /// How many bytes to derive.
  public static let requestedSize = Self(rawValue: "requestedSize")
  /// Further data that both sides put into the derivation.
  public static let sharedInfo = Self(rawValue: "sharedInfo")
}
