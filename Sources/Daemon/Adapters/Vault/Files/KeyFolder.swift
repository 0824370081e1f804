import WhorlCore
import WhorlFeatures
import WhorlRecords
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// A folder of signing keys or of passkeys, each in a file named after it in hexadecimal. Every call blocks.
///
/// A key's description is not encrypted, so it can be listed while the vault is closed. Its private part is, and opens
/// only together with that description.
struct KeyFolder: Sendable {
  enum Kind: String, Sendable, CaseIterable { case keys, passkeys }

  let path: String
  private let kind: Kind
  private let formerOwner: String

  init(_ kind: Kind, in parts: VaultLayout.Parts) {
    path = kind == .keys ? parts.keys : parts.passkeys
    self.kind = kind
    formerOwner = parts.formerOwner ?? ""
  }

  static func file(of name: String) -> String { name.utf8.hexadecimal }

  func path(of name: String) -> String { path + "/" + Self.file(of: name) }

  /// Returns the key in `file`, or nil if there is no such key file. A file that cannot be read or parsed gives a key
  /// that is marked as damaged, so that the user can still delete it by name.
  func key(inFile file: String) -> StoredKey? {
    guard let nameBytes = [UInt8](hexadecimal: file) else { return nil }
    let name = String(decoding: nameBytes, as: UTF8.self)
    if let key = StateRecord(kind: "key", at: path + "/" + file).flatMap(StoredKey.init), key.info.name == name {
      return key
    }
    guard Files.exists(path + "/" + file) else { return nil }
    var info = KeyInfo(name: name, rule: .passcode)
    info.state = .damaged
    return StoredKey(info: info)
  }

  func privatePart(of key: StoredKey, with cipher: Cipher) -> SecretBytes? {
    StateRecord(kind: "key", at: path(of: key.info.name)).flatMap { privatePart(of: key, in: $0, with: cipher) }
  }

  /// Decodes a key file. Returns nil if the file is damaged, or was encrypted with another cipher.
  func decode(_ bytes: [UInt8], with cipher: Cipher) -> (key: StoredKey, privatePart: SecretBytes)? {
    guard let record = StateRecord(kind: "key", bytes: bytes), let key = StoredKey(record) else { return nil }
    return privatePart(of: key, in: record, with: cipher).map { (key, $0) }
  }

  private func privatePart(of key: StoredKey, in record: StateRecord, with cipher: Cipher) -> SecretBytes? {
    record.bytes("private").flatMap { cipher.open($0[...], context: context(of: key)) }
  }

  func file(for key: StoredKey, privatePart: SecretBytes, with cipher: Cipher) -> (path: String, bytes: [UInt8]) {
    var record = key.record
    record.fields["private"] = cipher.seal(privatePart, context: context(of: key)).hexadecimal
    return (path(of: key.info.name), record.bytes)
  }

  private func context(of key: StoredKey) -> [UInt8] { Array(kind.rawValue.utf8) + key.record.bytes + formerOwner.utf8 }
}

extension StoredKey {
  package init?(_ record: StateRecord) {
    guard let name = record["name"], let rule = record.bytes("rule"), rule.count == 3,
      let fingers = AccessRule.Fingers(rawValue: rule[0]), let reuse = record["reuse"].flatMap({ Int($0) }),
      let publicKey = record.bytes("public"), let program = record.bytes("program"),
      let attributes = record.bytes("attributes"), let created = record["created"].flatMap({ Int64($0) }),
      let enrolment = record.bytes("enrolment"), (0...Limits.keyReuseSeconds).contains(reuse)
    else { return nil }
    var info = KeyInfo(name: name, rule: AccessRule(fingers: fingers, passcode: rule[1] == 1, needsBoth: rule[2] == 1))
    info.scope = program.isEmpty ? .user : .program
    info.reuseSeconds = reuse
    info.attributes = attributes
    info.publicKey = publicKey
    info.place = record["place"] == "tpm" ? .tpm : .vault
    info.program = String(decoding: program, as: UTF8.self)
    info.created = created
    info.sequence = record["sequence"].flatMap { Int64($0) } ?? 0
    self.init(info: info, enrolment: enrolment, anchor: record.bytes("anchor") ?? [])
  }

  /// The key's description, as it is stored. The private part's encryption is bound to exactly these bytes, so the
  /// encoding of a key that is already stored must never change.
  fileprivate var record: StateRecord {
    let rule = [info.rule.fingers.rawValue, info.rule.passcode ? 1 : 0, info.rule.needsBoth ? 1 : 0]
    var record = StateRecord(
      kind: "key",
      [
        "name": info.name, "rule": rule.hexadecimal, "reuse": String(info.reuseSeconds),
        "public": info.publicKey.hexadecimal, "place": info.place == .tpm ? "tpm" : "vault",
        "program": info.program.utf8.hexadecimal, "attributes": info.attributes.hexadecimal,
        "created": String(info.created), "enrolment": enrolment.hexadecimal,
      ])
    if info.sequence != 0 { record.fields["sequence"] = String(info.sequence) }
    if !anchor.isEmpty { record.fields["anchor"] = anchor.hexadecimal }
    return record
  }
}
