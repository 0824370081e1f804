import Foundation
import Whorl
import WhorlCrypto
import WhorlSystem
import WhorlWire

/// What the `SecItem` calls do for keys. A program sees only the keys that it has made or added.
extension Query {
  /// The attributes that are stored with a key as they were given: its label, application tag and access group.
  static let storedKeyAttributes = ["labl", "atag", "agrp"]

  /// The keys that match this query, in the order in which they were made, the private ones first.
  func findKeys(_ request: PendingRequest, wantsOne: Bool = false) throws(Refusal) -> [SecKey] {
    var wanted: [String: Attributes.Value] = [:]
    for name in Self.storedKeyAttributes + ["kcls", "klbl", "type", "bsiz", "tkid", "perm"] {
      if let entry = self[NSString(string: name)] { wanted[name] = try Self.require(Attributes.Value(entry)) }
    }
    let stored = try request.daemon().keys(onlyOfThisProgram: true).sorted { $0.orderOfCreation < $1.orderOfCreation }
    func matches(_ found: SecKey) -> Bool {
      let attributes = found.attributes
      let hasWantedValues = wanted.allSatisfy { attributes[$0.key]?.nameText == $0.value.nameText }
      return hasWantedValues && (key == nil || key == found) && self[kSecValuePersistentRef] == nil
    }
    let privateKeys = stored.map { SecKey(.daemon($0, authenticator, reason: reason)) }.filter(matches)
    // Public keys are in the vault, which may be closed. Do not open it for a query that wants none.
    guard text(kSecAttrKeyClass) != "1", key?.isPrivate != true, wanted["tkid"] == nil, !wantsOne || privateKeys.isEmpty
    else { return privateKeys }
    return privateKeys + (try storedPublicKeys(request).filter(matches))
  }

  func deleteKeys(_ request: PendingRequest) throws(Refusal) {
    let keys = try findKeys(request)
    guard !keys.isEmpty else { throw Refusal(.itemNotFound) }
    for name in keys.compactMap(\.info?.name) { try request.deleteKey(named: name, reason: reason) }
    for name in keys.compactMap(\.storedItem?.name) { try request.remove(name) }
  }

  /// `SecItemAdd`. A private key is stored only as it is made.
  func addKey(_ request: PendingRequest) throws(Refusal) -> SecKey {
    if let key {
      guard !key.isPrivate else { throw Refusal(key.info?.scope == .program ? .keyExists : .unsupported) }
      return try store(publicKey: key.publicKey, request)
    }
    guard let value, text(kSecAttrKeyClass) ?? "0" == "0" else { throw Refusal(.unsupported) }
    if self[kSecAttrKeyType] != nil { try requireP256() }
    return try store(publicKey: P256Key(publicKey: Array(value)).publicKey(), request)
  }

  /// A public key is an item with no rule. Its attributes hold it too, so that one listing finds all of a program's.
  func store(publicKey: [UInt8], _ request: PendingRequest) throws(Refusal) -> SecKey {
    var attributes = try attributesToStore(named: Self.storedKeyAttributes)
    attributes.values[Self.pointAttribute] = .data(Data(publicKey))
    var info = ItemInfo(name: Self.publicKeysName, rule: .unrestricted)
    // As on Apple's platforms, one key can be stored under several tags.
    let tag = attributes.values["atag"]?.nameText ?? ""
    info.name.variant = try Hash.sha256.digest(of: publicKey + tag.utf8).prefix(16).hexadecimal
    info.attributes = attributes.bytes
    try request.add(info, SecretBytes(publicKey), replacing: false)
    return SecKey(.publicOnly(publicKey: publicKey, item: info))
  }

  func attributesToStore(named names: [String]) throws(Refusal) -> Attributes {
    var attributes = Attributes(stored: [])
    for name in names {
      guard let entry = self[NSString(string: name)] else { continue }
      attributes.values[name] = try Query.require(Attributes.Value(entry))
    }
    return attributes
  }

  private static let pointAttribute = "v_Data"
  private static var publicKeysName: ItemName { ItemName(service: "public-keys", account: executablePath) }

  private func storedPublicKeys(_ request: PendingRequest) throws(Refusal) -> [SecKey] {
    try request.items(named: Self.publicKeysName).sorted { $0.orderOfCreation < $1.orderOfCreation }.compactMap {
      item in
      guard case .data(let point) = Attributes(of: item).values[Self.pointAttribute] else { return nil }
      return SecKey(.publicOnly(publicKey: Array(point), item: item))
    }
  }

  /// The query's result for one key: the `SecKey`, its attributes, or both. No result holds the private key's data.
  func present(_ key: SecKey) -> CFTypeRef? {
    guard isSet(kSecReturnAttributes) else {
      if isSet(kSecReturnRef) { return key }
      return isSet(kSecReturnData) && !key.isPrivate ? NSData(data: Data(key.publicKey)) : nil
    }
    var entries = key.attributeObjects
    if isSet(kSecReturnRef) { entries[kSecValueRef as String] = key }
    return NSDictionary(dictionary: entries)
  }
}
