/// Whether a user's vault can be used. The same words are in `whorl vault --json`.
package enum VaultCondition: UInt8, Sendable, WireValue {
  /// Nothing is stored yet. Storing the first secret or key asks for the password, unless that has been typed since the
  /// boot.
  case notCreated
  /// The vault needs its password or passphrase.
  case closed
  case open
  /// The file that holds the vault's key is missing or damaged.
  case damaged
}

/// What opens a vault.
package enum VaultCredential: UInt8, Sendable, WireValue {
  /// The login password.
  case password
  /// A passphrase that the user has chosen, because the login password is absent or does not stay the same.
  case passphrase
}

package struct VaultReport: Sendable, WireRecord {
  package var condition = VaultCondition.notCreated
  package var credential = VaultCredential.password
  /// True if the login password has changed since the vault last saw it, so that the previous password opens the vault.
  package var needsPreviousPassword = false
  /// How many earlier vaults `whorl vault reset` has set aside.
  package var setAside = 0
  /// The entries that were bound to a TPM which has been cleared or replaced. `lost` names the first few, and
  /// `lostCount` counts them all.
  package var lost: [VaultEntry] = []
  package var lostCount = 0
  /// Why a part of the vault cannot be used, or could not be checked.
  package var problem: Refusal?

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    condition = try fields.next()
    credential = try fields.next()
    needsPreviousPassword = try fields.next()
    setAside = try fields.next()
    lost = try fields.next()
    lostCount = try fields.next()
    problem = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(condition).put(credential).put(needsPreviousPassword).put(setAside).put(lost).put(lostCount).put(problem)
  }
}

/// Names one thing in a vault, for a message.
package struct VaultEntry: Sendable, WireRecord {
  package enum Kind: UInt8, Sendable, WireValue { case secret, key, passkey }

  /// The most entries that a report names, so that it fits in one message.
  package static let mostNamed = 50

  package let kind: Kind
  /// The name of the secret or the key. For a passkey, its site.
  package let name: String

  package init(_ kind: Kind, _ name: String) {
    self.kind = kind
    self.name = name.printable(limit: 200)
  }

  package init(fields: inout WireReader) throws(WireError) { self.init(try fields.next(), try fields.next()) }
  package func writeFields(to writer: WireWriter) { writer.put(kind).put(name) }

  package var text: String {
    switch kind {
    case .secret: tr("the secret “%1”", name)
    case .key: tr("the key “%1”", name)
    case .passkey: tr("the passkey for %1", name)
    }
  }
}

/// What a change of fingers would void for good.
package struct Losses: Sendable, WireRecord {
  /// `named` lists the first few entries that would be voided, and `count` counts them all.
  package var named: [VaultEntry] = []
  package var count = 0
  /// True if the vault is closed, so that its secrets could not be checked and some may be voided too.
  package var mayIncludeSecrets = false

  package init() {}

  package var isEmpty: Bool { count == 0 && !mayIncludeSecrets }

  package init(fields: inout WireReader) throws(WireError) {
    named = try fields.next()
    count = try fields.next()
    mayIncludeSecrets = try fields.next()
  }

  package func writeFields(to writer: WireWriter) { writer.put(named).put(count).put(mayIncludeSecrets) }
}

/// A secret as it was before it was deleted or replaced.
package struct DeletedItem: Sendable, WireRecord {
  package let info: ItemInfo
  /// Seconds since 1970.
  package let deleted: Int64
  /// Counts up among the kept versions of one secret.
  package let version: Int

  package init(_ info: ItemInfo, deleted: Int64, version: Int) {
    self.info = info
    self.deleted = deleted
    self.version = version
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(try fields.next(), deleted: try fields.next(), version: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(info).put(deleted).put(version) }
}

/// Refusals about the vault. They reuse causes that every client of protocol 2 knows, instead of having their own, so
/// that programs built with an earlier library get the right error code.
extension Refusal {
  /// The vault needs its password, and this request cannot ask for it.
  package static var vaultClosed: Refusal { Refusal(.notInteractive, "vault") }
  /// What was typed does not open the vault.
  package static var wrongVaultPassword: Refusal { Refusal(.wrongPassword, "vault") }

  package var isVaultClosed: Bool { cause == .notInteractive && isAboutVault }
  var isAboutVault: Bool { detail.hasSameBytes(as: "vault") }
}
