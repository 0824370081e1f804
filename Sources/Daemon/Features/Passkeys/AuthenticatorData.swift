import WhorlCore
import WhorlCrypto
import WhorlWire

/// The bytes that a passkey signs, as section 6.1 of WebAuthn lays them out. Their few parts in CBOR have fixed shapes.
enum AuthenticatorData {
  private struct Flags: OptionSet {
    let rawValue: UInt8
    /// The user was present, and was verified. A finger or the password is both.
    static let proven = Flags(rawValue: 0x01 | 0x04)
    static let hasCredential = Flags(rawValue: 0x40)
    static let hasExtensions = Flags(rawValue: 0x80)
  }

  static func forRegistration(_ registration: PasskeyRegistration, id: [UInt8], publicKey: [UInt8]) throws(Refusal)
    -> [UInt8]
  {
    var extensions: [[UInt8]] = []
    if let protection = registration.protection { extensions.append(text("credProtect") + [protection.rawValue]) }
    if registration.wantsHMACSecret { extensions.append(text("hmac-secret") + [cborTrue]) }
    let credential = passkeyModelID + [0, UInt8(id.count)] + id + coseKey(publicKey)
    return try make(
      site: registration.site, flags: [.proven, .hasCredential], credential: credential, extensions: extensions)
  }

  static func forSignIn(to site: String, encryptedSecrets: [UInt8]?) throws(Refusal) -> [UInt8] {
    try make(site: site, flags: .proven, extensions: encryptedSecrets.map { [text("hmac-secret") + bytes($0)] } ?? [])
  }

  static func forSilentProbe(of site: String) throws(Refusal) -> [UInt8] {
    try make(site: site, flags: [], extensions: [])
  }

  private static func make(site: String, flags: Flags, credential: [UInt8] = [], extensions: [[UInt8]]) throws(Refusal)
    -> [UInt8]
  {
    // Zero tells the site that there is no signature counter. A counter would cost a write to the disk after every
    // touch.
    let counter: [UInt8] = [0, 0, 0, 0]
    var data = try Hash.sha256.digest(of: Array(site.utf8))
    data.append(flags.union(extensions.isEmpty ? [] : .hasExtensions).rawValue)
    data += counter + credential
    if !extensions.isEmpty { data += [cborMap | UInt8(extensions.count)] + extensions.joined() }
    return data
  }

  private static let cborTrue: UInt8 = 0xF5
  private static let cborMap: UInt8 = 0xA0

  /// For fewer than 24 bytes.
  private static func text(_ text: String) -> [UInt8] { [0x60 | UInt8(text.utf8.count)] + text.utf8 }
  /// For 24 to 255 bytes.
  private static func bytes(_ bytes: some Collection<UInt8>) -> [UInt8] { [0x58, UInt8(bytes.count)] + bytes }

  /// `{1: 2, 3: -7, -1: 1, -2: x, -3: y}`: an elliptic-curve key for ES256, on P-256.
  private static func coseKey(_ point: [UInt8]) -> [UInt8] {
    let start: [UInt8] = [cborMap | 5, 0x01, 0x02, 0x03, 0x26, 0x20, 0x01]
    return [start, [0x21], bytes(point.dropFirst().prefix(32)), [0x22], bytes(point.suffix(32))].flatMap { $0 }
  }
}
