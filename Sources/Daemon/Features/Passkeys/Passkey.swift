import WhorlCore
import WhorlCrypto
import WhorlRecords
import WhorlSystem
import WhorlWire

/// One WebAuthn credential. It is stored as a key, with all that is particular to it in that key's attributes.
package struct Passkey: Sendable {
  let id: [UInt8]
  let site: String
  let account: PasskeyAccount
  let isDiscoverable: Bool
  let protection: PasskeyProtection
  let hasHMACSecret: Bool
  /// Higher for each later passkey of one site.
  let sequence: Int
  /// Its private part is 32 bytes for `hmac-secret`, then what `KeyEngine.load` takes.
  let key: StoredKey

  static let secretSize = 32

  /// Returns nil if the key's attributes are damaged.
  package init?(_ key: StoredKey) {
    guard let record = StateRecord(kind: "passkey", bytes: key.info.attributes) else { return nil }
    func text(_ field: String) -> String? { record.bytes(field).map { String(decoding: $0, as: UTF8.self) } }
    guard let id = record.bytes("id"), let site = text("site"), let accountID = record.bytes("account"),
      let name = text("name"), let displayName = text("display-name"),
      let protection = record["protection"].flatMap({ UInt8($0) }).flatMap(PasskeyProtection.init(rawValue:)),
      let sequence = record["sequence"].flatMap({ Int32($0) })
    else { return nil }
    var account = PasskeyAccount()
    account.id = accountID
    account.name = name
    account.displayName = displayName
    self.id = id
    self.site = site
    self.account = account
    self.isDiscoverable = record["discoverable"] == "true"
    self.protection = protection
    self.hasHMACSecret = record["hmac-secret"] == "true"
    self.sequence = Int(sequence)
    self.key = key
  }

  /// The `KeyInfo` under which a new passkey is stored.
  static func describe(_ registration: PasskeyRegistration, id: [UInt8], sequence: Int) throws(Refusal) -> KeyInfo {
    let account = registration.account
    let fields = [
      "id": id.hexadecimal, "site": registration.site.utf8.hexadecimal, "account": account.id.hexadecimal,
      "name": account.name.utf8.hexadecimal, "display-name": account.displayName.utf8.hexadecimal,
      "discoverable": String(registration.isDiscoverable), "hmac-secret": String(registration.wantsHMACSecret),
      "protection": String((registration.protection ?? .optional).rawValue), "sequence": String(sequence),
    ]
    var info = KeyInfo(name: try namePrefix(for: registration.site) + id.prefix(8).hexadecimal, rule: .userPresence)
    info.attributes = StateRecord(kind: "passkey", fields).bytes
    return info
  }

  /// The start of the name of each of a site's passkeys. It lets a sign-in read only that site's files.
  static func namePrefix(for site: String) throws(Refusal) -> String {
    try Hash.sha256.digest(of: Array(site.utf8)).prefix(8).hexadecimal
  }
}
