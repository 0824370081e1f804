/// The name of whorl-relay's socket, in the same folder as the daemon's socket. Passkeys are on for as long as it
/// exists.
package let passkeySocketName = "passkeys"

/// The report that whorl-relay sends the agent when the last client has closed the device. It means nothing in CTAPHID,
/// so it cannot be mistaken for a client's request.
package let lastClientClosedReport = [UInt8](repeating: 0, count: 64)

/// WebAuthn's AAGUID, which tells a site the model of an authenticator. This one is random, and in no registry.
package let passkeyModelID: [UInt8] = [
  0x6B, 0x1F, 0xC4, 0x52, 0x9E, 0x37, 0x4A, 0xD0, 0x8C, 0x65, 0x13, 0xF2, 0x7A, 0xB9, 0x40, 0xE8,
]

/// The account that a passkey belongs to, as the site describes it.
package struct PasskeyAccount: Sendable, WireRecord {
  /// The site's id for the account: WebAuthn's user handle.
  package var id: [UInt8] = []
  package var name = ""
  package var displayName = ""

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    id = try fields.next()
    name = try fields.next()
    displayName = try fields.next()
  }

  package func writeFields(to writer: WireWriter) { writer.put(id).put(name).put(displayName) }

  /// The name to show the user for this account.
  package var label: String { name.isEmpty ? displayName : name }
}

/// CTAP's `credProtect`, which says whether a request must verify the user before it may learn that a passkey exists.
package enum PasskeyProtection: UInt8, Sendable, WireValue {
  case optional = 1
  case optionalWithCredentialID
  case required
}

/// One line of `whorl passkey list`.
package struct PasskeyInfo: Sendable, WireRecord {
  /// The passkey's name in the daemon's store.
  package var name = ""
  /// WebAuthn's relying party identifier, such as `example.org`.
  package var site = ""
  package var account = ""
  package var isDiscoverable = false
  package var place = KeyPlace.vault
  /// Seconds since 1970.
  package var created: Int64 = 0
  package var isDamaged = false
  /// True if the passkey's TPM has been cleared, switched off or replaced.
  package var isLost = false

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    name = try fields.next()
    site = try fields.next()
    account = try fields.next()
    isDiscoverable = try fields.next()
    place = try fields.next()
    created = try fields.next()
    isDamaged = try fields.next()
    if !fields.isAtEnd { isLost = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(name).put(site).put(account).put(isDiscoverable).put(place).put(created).put(isDamaged).put(isLost)
  }
}

/// What CTAP's authenticatorMakeCredential asks.
package struct PasskeyRegistration: Sendable, WireRecord {
  package var site = ""
  package var clientDataHash: [UInt8] = []
  package var account = PasskeyAccount()
  /// True if a sign-in can find the passkey without naming its id.
  package var isDiscoverable = false
  package var protection: PasskeyProtection?
  package var wantsHMACSecret = false
  /// The registration fails if the user has a passkey with one of these ids.
  package var excluded: [[UInt8]] = []

  /// True for a dummy registration, which Chromium, Firefox and libfido2 make only to learn which authenticator the
  /// user touches. Nothing is stored for it.
  package var isThrowAway: Bool {
    [".dummy", "make.me.blink"].contains(site) || (site == "localhost" && account.name == "dummy" && account.id == [1])
  }

  /// True for the names under which systemd-cryptenroll, homectl and pamu2fcfg register. They will need the key at boot or
  /// at a login screen, where Whorl's is absent.
  package var isForDiskOrLogin: Bool {
    ["io.systemd.cryptsetup", "io.systemd.home"].contains(site) || site.utf8.starts(with: "pam://".utf8)
  }

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    site = try fields.next()
    clientDataHash = try fields.next()
    account = try fields.next()
    isDiscoverable = try fields.next()
    protection = try fields.next()
    wantsHMACSecret = try fields.next()
    excluded = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(site).put(clientDataHash).put(account).put(isDiscoverable).put(protection).put(wantsHMACSecret)
    writer.put(excluded)
  }
}

/// What CTAP's authenticatorGetAssertion asks.
package struct PasskeySignIn: Sendable, WireRecord {
  package var site = ""
  package var clientDataHash: [UInt8] = []
  /// The ids of the passkeys that the site accepts. If this is empty, it accepts any discoverable passkey.
  package var allowed: [[UInt8]] = []
  /// True if the request only asks whether a passkey exists. The user is not prompted.
  package var isSilent = false
  package var salts: EncryptedSalts?

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    site = try fields.next()
    clientDataHash = try fields.next()
    allowed = try fields.next()
    // Skip a number that protocol 2 has here, and that nothing reads.
    _ = try fields.next() as Int
    isSilent = try fields.next()
    salts = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(site).put(clientDataHash).put(allowed).put(0).put(isSilent).put(salts)
  }
}

/// The input of the `hmac-secret` extension.
package struct EncryptedSalts: Sendable, WireRecord {
  /// The client's public key for the key agreement, as an uncompressed point.
  package let clientKey: [UInt8]
  package let ciphertext: [UInt8]
  package let tag: [UInt8]

  package init(clientKey: [UInt8], ciphertext: [UInt8], tag: [UInt8]) {
    self.clientKey = clientKey
    self.ciphertext = ciphertext
    self.tag = tag
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(clientKey: try fields.next(), ciphertext: try fields.next(), tag: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(clientKey).put(ciphertext).put(tag) }
}

/// The result of a registration or a sign-in.
package struct PasskeyResponse: Sendable, WireRecord {
  package var credentialID: [UInt8] = []
  /// WebAuthn's authenticator data.
  package var signedData: [UInt8] = []
  /// In DER, over `signedData` and the client's hash.
  package var signature: [UInt8] = []
  package var account: PasskeyAccount?
  /// The responses for the site's other accounts, if the prompt could not let the user choose one. The browser then does.
  package var others: [PasskeyResponse] = []

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    credentialID = try fields.next()
    signedData = try fields.next()
    signature = try fields.next()
    account = try fields.next()
    // Skip a number that protocol 2 has here, and that nothing reads.
    _ = try fields.next() as Int
    if !fields.isAtEnd { others = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(credentialID).put(signedData).put(signature).put(account).put(1).put(others)
  }
}
