import Foundation
import Whorl
import WhorlWire

/// What the `SecItem` calls do for keys. A program sees only the keys that it has made.
extension Query {
  /// The attributes that are stored with a key as they were given: its label, application tag and access group.
  static let storedKeyAttributes = ["labl", "atag", "agrp"]

  /// The keys that match this query, in the order in which they were made.
  func findKeys(_ request: PendingRequest) throws(Refusal) -> [SecKey] {
    var wanted: [String: Attributes.Value] = [:]
    for name in Self.storedKeyAttributes + ["kcls", "klbl", "type", "bsiz", "tkid", "perm"] {
      if let entry = self[NSString(string: name)] { wanted[name] = try Self.require(Attributes.Value(entry)) }
    }
    let stored = try request.daemon().keys(onlyOfThisProgram: true).sorted { $0.orderOfCreation < $1.orderOfCreation }
    return stored.map { SecKey(.daemon($0, authenticator, reason: reason)) }.filter { found in
      let attributes = found.attributes
      let hasWantedValues = wanted.allSatisfy { attributes[$0.key]?.nameText == $0.value.nameText }
      return hasWantedValues && (key == nil || key == found) && self[kSecValuePersistentRef] == nil
    }
  }

  func deleteKeys(_ request: PendingRequest) throws(Refusal) {
    let names = try findKeys(request).compactMap(\.info?.name)
    guard !names.isEmpty else { throw Refusal(.itemNotFound) }
    for name in names { try request.deleteKey(named: name, reason: reason) }
  }

  /// The query's result for one key: the `SecKey`, its attributes, or both. No result holds the private key's data.
  func present(_ key: SecKey) -> CFTypeRef? {
    guard isSet(kSecReturnAttributes) else { return isSet(kSecReturnRef) ? key : nil }
    var entries = key.attributeObjects
    if isSet(kSecReturnRef) { entries[kSecValueRef as String] = key }
    return NSDictionary(dictionary: entries)
  }
}
