/// Where a private key is.
package enum KeyPlace: UInt8, Sendable, WireValue {
  /// The TPM made the key, and only that TPM can use it.
  case tpm
  /// The key is encrypted in the vault, like a secret. This is for a machine with no TPM.
  case vault
}

/// All of a P-256 key but its private half. The user's programs may read this much without a prompt.
package struct KeyInfo: Sendable, WireRecord {
  package enum Scope: UInt8, Sendable, WireValue {
    /// Any of the user's programs may ask for a signature. The SSH agent offers the key.
    case user
    /// Only the program that made the key may use it.
    case program
    /// Like `program`, but the key is never written to disk, and ends with the process that made it.
    case process
  }

  package var name: String
  package var rule: AccessRule
  package var scope = Scope.user
  /// For how many seconds after a proof the key signs without asking for another.
  package var reuseSeconds = 0
  /// Bytes that the client stores with the key. The daemon does not look inside them.
  package var attributes: [UInt8] = []

  // The daemon sets the fields below.

  /// The uncompressed point: the byte 4, then 32 bytes for each coordinate.
  package var publicKey: [UInt8] = []
  package var place = KeyPlace.vault
  /// The executable that made the key. Empty if the key's scope is `user`.
  package var program = ""
  /// Seconds since 1970.
  package var created: Int64 = 0
  /// The key's number in its user's `StorageOrder`.
  package var sequence: Int64 = 0
  package var state = ItemInfo.State.intact
  /// True if the key's TPM has been cleared, switched off or replaced. Only a listing that asks the TPM sets it.
  package var isLost = false

  package init(name: String, rule: AccessRule) {
    self.name = name
    self.rule = rule
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(name: try fields.next(), rule: try fields.next())
    scope = try fields.next()
    reuseSeconds = try fields.next()
    attributes = try fields.next()
    publicKey = try fields.next()
    place = try fields.next()
    program = try fields.next()
    created = try fields.next()
    state = try fields.next()
    if !fields.isAtEnd { sequence = try fields.next() }
    if !fields.isAtEnd { isLost = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(name).put(rule).put(scope).put(reuseSeconds).put(attributes)
    writer.put(publicKey).put(place).put(program).put(created).put(state).put(sequence).put(isLost)
  }

  package var alternatives: [Factors] { rule.alternatives(fingersChanged: state == .fingersChanged) }
  package var isUsable: Bool { state != .damaged && !alternatives.isEmpty }

  package static func check(name: String) throws(Refusal) {
    let bytes = name.utf8
    guard (1...Limits.keyNameBytes).contains(bytes.count), name.printable().hasSameBytes(as: name) else {
      throw Refusal(.badRequest, tr("a key's name is one line of 1 to %1 bytes", String(Limits.keyNameBytes)))
    }
  }

  /// Checks what a client has chosen for a new key.
  package func check() throws(Refusal) {
    try Self.check(name: name)
    guard rule != .unrestricted else { throw Refusal(.badRequest, tr("a key must take a finger or the password")) }
    guard reuseSeconds <= Limits.keyReuseSeconds else {
      throw Refusal(.badRequest, tr("a key's reuse time is ten minutes at most"))
    }
    guard attributes.count <= Limits.itemAttributeBytes else {
      throw Refusal(.itemTooLarge, String(Limits.itemAttributeBytes))
    }
  }
}

/// What a private key can do.
package enum KeyUse: Sendable, WireRecord {
  /// ECDSA over 32 bytes. The result is r and s, in 32 bytes each.
  case sign(digest: [UInt8])
  /// ECDH with an uncompressed point. The result is the 32 bytes of the shared point's x.
  case agree(publicKey: [UInt8])

  package init(fields: inout WireReader) throws(WireError) {
    switch try fields.tag() {
    case 1: self = .sign(digest: try fields.next())
    case 2: self = .agree(publicKey: try fields.next())
    default: throw .unknownValue
    }
    guard isWellFormed else { throw .unknownValue }
  }

  package func writeFields(to writer: WireWriter) {
    switch self {
    case .sign(let digest): writer.tag(1).put(digest)
    case .agree(let publicKey): writer.tag(2).put(publicKey)
    }
  }

  private var isWellFormed: Bool {
    switch self {
    case .sign(let digest): digest.count == 32
    case .agree(let point): point.count == 65 && point.first == 4
    }
  }
}

package struct KeyRequest: Sendable, WireRecord {
  package let name: String
  /// The public key that the caller expects. The name alone is not enough, since it may have gone to another key after
  /// the caller looked it up.
  package let publicKey: [UInt8]
  package let use: KeyUse
  /// When false, this request neither benefits from the key's reuse time nor starts it.
  package var allowsReuse = true
  /// What the caller says that the request is for. The daemon cannot check this text, so it is shown as the caller's
  /// claim.
  package var claim = ""

  package var isSignature: Bool { if case .sign = use { true } else { false } }

  package init(name: String, publicKey: [UInt8], use: KeyUse) {
    self.name = name
    self.publicKey = publicKey
    self.use = use
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(name: try fields.next(), publicKey: try fields.next(), use: try fields.next())
    allowsReuse = try fields.next()
    claim = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(name).put(publicKey).put(use).put(allowsReuse).put(claim)
  }
}
