import WhorlWire

/// A command of CTAP 2.0, checked and in the daemon's terms.
package enum CTAPRequest: Sendable {
  case getInfo
  case makeCredential(PasskeyRegistration)
  /// A command with an empty `pinAuth`. It asks the key to wait for a touch, and then to say whether it has a PIN.
  case select(site: String)
  case getAssertion(PasskeySignIn)
  case getNextAssertion
  case getKeyAgreement
  case reset

  /// COSE's number for ECDSA with P-256 and SHA-256.
  static let es256 = -7

  package init(_ message: [UInt8]) throws(CTAPStatus) {
    func parameters() throws(CTAPStatus) -> Fields {
      guard message.count > 1 else { throw .missingParameter }
      return try Fields(CBOR(decoding: Array(message.dropFirst())))
    }
    switch message.first {
    case 0x01: self = try Self.makeCredential(from: parameters())
    case 0x02: self = try Self.getAssertion(from: parameters())
    case 0x04: self = .getInfo
    case 0x06: self = try Self.clientPIN(from: parameters())
    case 0x07: self = .reset
    case 0x08: self = .getNextAssertion
    default: throw .invalidCommand
    }
  }

  private static func makeCredential(from fields: Fields) throws(CTAPStatus) -> CTAPRequest {
    var registration = PasskeyRegistration()
    registration.clientDataHash = try fields.required(1, \.asBytes)
    registration.site = try fields.required(2, \.asFields).required("id", \.asText)
    let user = try fields.required(3, \.asFields)
    registration.account.id = try user.required("id", \.asBytes)
    registration.account.name = try shortened(user.optional("name", \.asText))
    registration.account.displayName = try shortened(user.optional("displayName", \.asText))
    let algorithms = try publicKeyEntries(in: fields.required(4, \.asArray), key: "alg", \.asInteger)
    registration.excluded = try publicKeyEntries(in: fields.optional(5, \.asArray) ?? [], key: "id", \.asBytes)

    let extensions = try fields.optional(6, \.asFields)
    registration.wantsHMACSecret = try extensions?.optional("hmac-secret", \.asBool) ?? false
    if let level = try extensions?.optional("credProtect", \.asInteger) {
      registration.protection = UInt8(exactly: level).flatMap(PasskeyProtection.init(rawValue:))
      guard registration.protection != nil else { throw .invalidParameter }
    }
    let options = try fields.optional(7, \.asFields)
    registration.isDiscoverable = try options?.optional("rk", \.asBool) ?? false

    if try asksToSelect(pinAuth: fields.optional(8, \.asBytes)) { return .select(site: registration.site) }
    guard algorithms.contains(es256) else { throw .unsupportedAlgorithm }
    guard try options?.optional("up", \.asBool) != false else { throw .invalidOption }
    return .makeCredential(registration)
  }

  private static func getAssertion(from fields: Fields) throws(CTAPStatus) -> CTAPRequest {
    var signIn = PasskeySignIn()
    signIn.site = try fields.required(1, \.asText)
    signIn.clientDataHash = try fields.required(2, \.asBytes)
    let allowList = try fields.optional(3, \.asArray) ?? []
    signIn.allowed = try publicKeyEntries(in: allowList, key: "id", \.asBytes)
    // If the list has no usable entry, put in an id that matches nothing. An empty list would allow every
    // discoverable passkey.
    if signIn.allowed.isEmpty, !allowList.isEmpty { signIn.allowed = [[]] }

    if let input = try fields.optional(4, \.asFields)?.optional("hmac-secret", \.asFields) {
      let key = try input.required(1, \.asFields)
      let point = try [4] + key.required(-2, \.asBytes) + key.required(-3, \.asBytes)
      let salts = EncryptedSalts(
        clientKey: point, ciphertext: try input.required(2, \.asBytes), tag: try input.required(3, \.asBytes))
      guard try input.optional(4, \.asInteger) ?? 1 == 1, point.count == 65 else { throw .invalidParameter }
      guard [32, 64].contains(salts.ciphertext.count) else { throw .invalidLength }
      signIn.salts = salts
    }
    let options = try fields.optional(5, \.asFields)
    // A request for verification is no probe, even if it waives presence. systemd, pam_u2f and ssh send such requests.
    let wantsVerification = try options?.optional("uv", \.asBool) == true
    signIn.isSilent = try options?.optional("up", \.asBool) == false && !wantsVerification

    if try asksToSelect(pinAuth: fields.optional(6, \.asBytes)) { return .select(site: signIn.site) }
    guard try options?.optional("rk", \.asBool) == nil else { throw .invalidOption }
    return .getAssertion(signIn)
  }

  /// Parses authenticatorClientPIN. Whorl has no PIN, so it serves only getKeyAgreement, which `hmac-secret` needs.
  private static func clientPIN(from fields: Fields) throws(CTAPStatus) -> CTAPRequest {
    guard try fields.required(2, \.asInteger) == 2 else { throw .invalidSubcommand }
    guard try fields.required(1, \.asInteger) == 1 else { throw .invalidParameter }
    return .getKeyAgreement
  }

  private static func asksToSelect(pinAuth: [UInt8]?) throws(CTAPStatus) -> Bool {
    guard let pinAuth else { return false }
    guard pinAuth.isEmpty else { throw .pinAuthInvalid }
    return true
  }

  /// Returns the field `key` of each entry whose type is "public-key". Entries of other types are skipped.
  private static func publicKeyEntries<Value>(in list: [CBOR], key: CBOR, _ kind: (CBOR) -> Value?) throws(CTAPStatus)
    -> [Value]
  {
    var values: [Value] = []
    for entry in list {
      let fields = try Fields(entry)
      if try fields.required("type", \.asText) == "public-key" { values.append(try fields.required(key, kind)) }
    }
    return values
  }

  /// Makes a user's name printable and shortens it, as CTAP allows an authenticator to do.
  private static func shortened(_ name: String?) -> String { (name ?? "").printable(limit: 63) }
}

/// A map, read with the errors that CTAP wants for a field that is missing or of the wrong type.
private struct Fields {
  let pairs: [CBOR: CBOR]

  init(_ value: CBOR) throws(CTAPStatus) {
    guard case .map(let pairs) = value else { throw .unexpectedType }
    self.pairs = pairs
  }

  func optional<Value>(_ key: CBOR, _ kind: (CBOR) -> Value?) throws(CTAPStatus) -> Value? {
    guard let entry = pairs[key] else { return nil }
    guard let value = kind(entry) else { throw .unexpectedType }
    return value
  }

  func required<Value>(_ key: CBOR, _ kind: (CBOR) -> Value?) throws(CTAPStatus) -> Value {
    guard let value = try optional(key, kind) else { throw .missingParameter }
    return value
  }
}

extension CBOR {
  fileprivate var asInteger: Int? { if case .integer(let number) = self { number } else { nil } }
  fileprivate var asBytes: [UInt8]? { if case .bytes(let bytes) = self { bytes } else { nil } }
  fileprivate var asBool: Bool? { if case .bool(let value) = self { value } else { nil } }
  fileprivate var asArray: [CBOR]? { if case .array(let elements) = self { elements } else { nil } }
  fileprivate var asFields: Fields? { try? Fields(self) }
  /// The text, or nil for any other value. Text with a NUL also gives nil, since the daemon's protocol cannot
  /// carry one.
  fileprivate var asText: String? { if case .text(let text) = self, !text.utf8.contains(0) { text } else { nil } }
}
