import Foundation
import Whorl
import WhorlWire

/// A query, or a set of attributes, checked and in Swift's types.
struct Query {
  private var entries: [String: Any] = [:]
  private(set) var reference: ItemName?
  /// The query's values for the attributes in `Attributes.keys`, and for the service and the account.
  private var values: [String: Attributes.Value] = [:]
  private var created: Date?
  private var modified: Date?
  private(set) var value: SecretBytes?
  private var accessControl: SecAccessControl?
  /// The most results to return in an array. Nil means one result, not in an array.
  private(set) var limit: Int?

  init(_ dictionary: CFDictionary) throws(Refusal) {
    for (key, entry) in dictionary { entries[try Self.require(key as? String)] = entry }
    if let data = self[kSecValuePersistentRef] {
      reference = try Self.require((data as? Data).flatMap { try? ItemName(persistentReference: $0) })
    }
    // Refuse item lists, and a `kSecValueRef` that is not a key. Passwords have no such references, and a query that
    // ignored them would match too much.
    guard self[kSecValueRef] == nil || key != nil, self[kSecMatchItemList] ?? self[kSecUseItemList] == nil else {
      throw Refusal(.badRequest)
    }
    if let date = self[kSecAttrCreationDate] { created = try Self.require(date as? Date) }
    if let date = self[kSecAttrModificationDate] { modified = try Self.require(date as? Date) }
    if let entry = self[kSecValueData] {
      let data = try Self.require(entry as? Data ?? (entry as? String).map { Data($0.utf8) })
      value = SecretBytes(data.prefix(Limits.itemBytes + 1))
    }
    if let control = self[kSecAttrAccessControl] { accessControl = try Self.require(control as? SecAccessControl) }
    for key in Attributes.keys + ["svce", "acct"] {
      guard let entry = entries[key], key != "sync" || entry as? String != "syna" else { continue }
      values[key] = try Self.require(Attributes.Value(entry))
    }
    if let accessibility = values["pdmn"] {
      _ = try Self.require(SecAccessControl.accessibilities.first { .text($0) == accessibility })
    }
    if let entry = self[kSecMatchLimit], entry as? String != "m_LimitOne" {
      guard case .number(let count) = entry as? String == "m_LimitAll" ? .number(.max) : Attributes.Value(entry),
        count > 0
      else { throw Refusal(.badRequest) }
      limit = count == 1 ? nil : count
    }
  }

  subscript(key: CFString) -> Any? { entries[key as String] }

  func isSet(_ key: CFString) -> Bool {
    if case .number(let number) = self[key].flatMap(Attributes.Value.init) { number != 0 } else { false }
  }

  var key: SecKey? { self[kSecValueRef] as? SecKey }
  var isAboutKeys: Bool { key != nil || self[kSecClass] as? String == "keys" }

  /// The class of password that the query names, or nil for any other class. Throws if the query names no class.
  func itemClass() throws(Refusal) -> ItemClass? {
    let name = try Self.require(self[kSecClass] as? String)
    return ItemClass(rawValue: name)
  }

  /// The service and the account, if the query gives both.
  func name(in itemClass: ItemClass) -> ItemName? {
    guard let service = service(in: itemClass), let account else { return nil }
    return ItemName(service: service, account: account, variant: "")
  }

  private var account: String? { values["acct"]?.nameText }

  private func service(in itemClass: ItemClass) -> String? {
    values[itemClass.serviceKey].map { itemClass.service(for: $0.nameText) }
  }

  /// Builds the call's result from the matches: the first alone, or an array if the query sets a limit above one. The
  /// entries of `found` are nil if the query asks for nothing back.
  func result(from found: [CFTypeRef?]) throws(Refusal) -> CFTypeRef? {
    guard let first = found.first else { throw Refusal(.itemNotFound) }
    guard let limit, first != nil else { return first }
    return NSArray(array: found.prefix(limit).compactMap { $0 })
  }

  // MARK: Prompts

  var reason: String? {
    [self[kSecUseOperationPrompt] as? String, context?.localizedReason].compactMap { $0 }.first { !$0.isEmpty }
  }

  var skipsPrompts: Bool { self[kSecUseAuthenticationUI] as? String == "u_AuthUIS" }

  var authenticator: Authenticator {
    var authenticator = context?.authenticator ?? Authenticator()
    if skipsPrompts || self[kSecUseAuthenticationUI] as? String == "u_AuthUIF" || isSet(kSecUseNoAuthenticationUI) {
      authenticator.allowsInteraction = false
    }
    return authenticator
  }

  private var context: LAContext? { self[kSecUseAuthenticationContext] as? LAContext }

  // MARK: Items

  var hasOnlyNames: Bool { values.keys.allSatisfy(["svce", "acct"].contains) && created == nil && modified == nil }

  /// True if the item matches this query. A query with no service matches only the items that this program added. A
  /// persistent reference matches its item whatever class the query names.
  func matches(_ info: ItemInfo) -> Bool {
    for (wanted, stored) in [(created, info.created), (modified, info.modified)] {
      if let wanted, wanted.timeIntervalSince1970.rounded(.down) != Double(stored) { return false }
    }
    let attributes = Attributes(of: info)
    let hasWantedValues = values.allSatisfy { key, wanted in
      ["svce", "acct"].contains(key) || attributes.values[key].map { $0 == wanted } ?? wanted.isBlank
    }
    guard hasWantedValues, reference == nil else { return hasWantedValues }

    if self[kSecAttrSynchronizable] == nil, attributes.isSynchronizable, !info.isFromBeforeVariants { return false }
    return self[kSecClass] as? String == attributes.itemClass.rawValue
      && service(in: attributes.itemClass).map { $0 == info.name.service } ?? (attributes.owner == programName)
      && account ?? info.name.account == info.name.account
  }

  func newItem(of itemClass: ItemClass) -> ItemInfo {
    var info = ItemInfo(name: ItemName(service: itemClass.service(for: ""), account: ""), rule: .unrestricted)
    var attributes = Attributes(of: info)
    if itemClass != .generic { attributes.values["class"] = .text(itemClass.rawValue) }
    info.attributes = attributes.bytes
    apply(to: &info)
    return info
  }

  func apply(to info: inout ItemInfo) {
    var attributes = Attributes(of: info)
    let oldVariant = attributes.variant
    attributes.values.merge(values) { $1 }
    // The item's name holds the service and the account, so drop them here if they are text. If they were given as
    // data, keep them, so that they are returned as data.
    for key in ["svce", "acct"] { if case .text = attributes.values[key] { attributes.values[key] = nil } }
    attributes.owner = attributes.owner ?? programName
    if let accessControl {
      info.rule = accessControl.rule
      attributes.values["pdmn"] = .text(accessControl.accessibility)
    }
    info.name.service = service(in: attributes.itemClass) ?? info.name.service
    info.name.account = account ?? info.name.account
    if info.name.variant == nil || attributes.variant != oldVariant { info.name.variant = attributes.variant }
    info.attributes = attributes.bytes
  }

  static func require<Value>(_ value: Value?) throws(Refusal) -> Value {
    guard let value else { throw Refusal(.badRequest) }
    return value
  }
}
