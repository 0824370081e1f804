// swift-format-ignore-file: AlwaysUseLowerCamelCase

import Foundation
import Whorl
import WhorlClient
import WhorlWire

/// Adds a generic or an internet password, or a public key. It takes no proof.
@discardableResult public func SecItemAdd(_ attributes: CFDictionary, _ result: UnsafeMutablePointer<CFTypeRef?>?)
  -> OSStatus
{
  perform(attributes, result) { (query, request) throws(Refusal) in
    if query.isAboutKeys { return query.present(try query.addKey(request)) }
    guard let itemClass = try query.itemClass() else { throw Refusal(.unsupported) }
    let info = query.newItem(of: itemClass)
    if Attributes(of: info).values["pdmn"] == .text("akpu"),
      let obstacle = try request.daemon().status().biometricsOrPasscode
    {
      throw obstacle
    }
    // A voided item with this name is not a duplicate, since queries do not find it. The new item replaces it.
    let namesakes = try request.items(named: info.name)
    if namesakes.contains(where: { !$0.alternatives.isEmpty && Attributes(of: $0).variant == info.name.variant }) {
      throw Refusal(.itemExists)
    }
    let isVoid = namesakes.contains { $0.name.variant == info.name.variant && $0.alternatives.isEmpty }
    let value = query.value ?? SecretBytes()
    try request.add(info, value, replacing: isVoid)
    return present(try request.describe(info.name), value, for: query)
  }
}

/// Finds items, in the order in which they were added. Returning their data prompts for what their rules ask, and
/// blocks until the user has answered.
@discardableResult public func SecItemCopyMatching(_ query: CFDictionary, _ result: UnsafeMutablePointer<CFTypeRef?>?)
  -> OSStatus
{
  perform(query, result) { (query, request) throws(Refusal) in
    if query.isAboutKeys {
      return try query.result(from: query.findKeys(request, wantsOne: query.limit == nil).map(query.present))
    }
    var found: [CFTypeRef?] = []
    for info in try find(query, request) where !info.alternatives.isEmpty && found.count < query.limit ?? 1 {
      do throws(Refusal) {
        let value = query.isSet(kSecReturnData) ? try request.read(info.name, reason: query.reason).value : nil
        found.append(present(info, value, for: query))
      } catch {
        // Skip an item that would prompt, if the query says so. Also skip a damaged item when several are asked for, so
        // that it does not hide the others.
        let isSkipped =
          (error.cause == .notInteractive && query.skipsPrompts) || (error.cause == .itemDamaged && query.limit != nil)
        if !isSkipped { throw error }
      }
    }
    return try query.result(from: found)
  }
}

/// Changes every matching item, after a prompt for the rule that it has now.
@discardableResult public func SecItemUpdate(_ query: CFDictionary, _ attributesToUpdate: CFDictionary) -> OSStatus {
  perform(query, nil) { (query, request) throws(Refusal) in
    guard !query.isAboutKeys else { throw Refusal(try query.findKeys(request).isEmpty ? .itemNotFound : .unsupported) }
    let changes = try Query(attributesToUpdate)
    guard changes[kSecClass] == nil else { throw Refusal(.badRequest) }
    let items = try find(query, request).filter { !$0.alternatives.isEmpty }
    guard !items.isEmpty else { throw Refusal(.itemNotFound) }
    for info in items {
      try request.update(info.name, value: changes.value, reason: query.reason, change: changes.apply)
    }
    return nil
  }
}

/// Deletes every matching item. A password goes with no proof, and can be restored for 30 days. A key goes only
/// with the user's password.
@discardableResult public func SecItemDelete(_ query: CFDictionary) -> OSStatus {
  perform(query, nil) { (query, request) throws(Refusal) in
    if query.isAboutKeys {
      try query.deleteKeys(request)
      return nil
    }
    let names: [ItemName]
    do throws(Refusal) {
      names = try find(query, request).map(\.name)
    } catch {
      // If the item is too damaged to describe, delete it by its name, provided that the query asks for nothing but the
      // name.
      guard error.cause == .itemDamaged, query.hasOnlyNames, let name = query.reference ?? query.name(in: .generic)
      else {
        throw error
      }
      names = [name]
    }
    guard !names.isEmpty else { throw Refusal(.itemNotFound) }
    for name in names {
      // Ignore an item that is not found, because another thread may have deleted it since the search.
      do throws(Refusal) { try request.remove(name) } catch { if error.cause != .itemNotFound { throw error } }
    }
    return nil
  }
}

private func perform(
  _ dictionary: CFDictionary, _ result: UnsafeMutablePointer<CFTypeRef?>?,
  _ work: (Query, PendingRequest) throws(Refusal) -> CFTypeRef?
) -> OSStatus {
  result?.pointee = nil
  do throws(Refusal) {
    let query = try Query(dictionary)
    let request = PendingRequest(by: query.authenticator)
    let found = try request.run { () throws(Refusal) in try work(query, request) }
    result?.pointee = found
    return errSecSuccess
  } catch {
    return error.status
  }
}

private func find(_ query: Query, _ request: PendingRequest) throws(Refusal) -> [ItemInfo] {
  if let reference = query.reference { return [try request.describe(reference)].filter(query.matches) }
  guard let itemClass = try query.itemClass() else { return [] }
  let name = query.name(in: itemClass)
  let candidates = try request.items(named: name)
  let found = candidates.filter(query.matches).sorted { $0.orderOfCreation < $1.orderOfCreation }
  // A damaged item may be the one that was asked for, with its stored name unreadable. `describe` throws for such an
  // item, so that the caller is told of the damage instead of "not found".
  if found.isEmpty, let name, candidates.contains(where: { $0.state == .damaged }) { _ = try request.describe(name) }
  return found
}

/// The query's result for one item. The data or the persistent reference alone is returned as it is. Both together, or
/// the attributes, come in a dictionary.
private func present(_ info: ItemInfo, _ value: SecretBytes?, for query: Query) -> CFTypeRef? {
  var entries: [String: Any] = [:]
  if query.isSet(kSecReturnData), let value { entries[kSecValueData as String] = Data(value) }
  if query.isSet(kSecReturnPersistentRef) {
    entries[kSecValuePersistentRef as String] = info.name.persistentReference
  }
  guard query.isSet(kSecReturnAttributes) || entries.count > 1 else {
    return (entries.first?.value as? Data).map(NSData.init(data:))
  }
  guard query.isSet(kSecReturnAttributes) else { return NSDictionary(dictionary: entries) }

  let attributes = Attributes(of: info)
  entries["class"] = attributes.itemClass.rawValue
  entries["acct"] = info.name.account
  switch attributes.itemClass {
  case .generic: entries["svce"] = info.name.service == ItemClass.generic.service(for: "") ? "" : info.name.service
  case .internet: entries.merge(["srvr": "", "path": "", "sdmn": "", "port": NSNumber(value: 0)]) { $1 }
  }
  entries.merge(attributes.values.mapValues(\.object)) { $1 }
  entries[kSecAttrCreationDate as String] = Date(timeIntervalSince1970: Double(info.created))
  entries[kSecAttrModificationDate as String] = Date(timeIntervalSince1970: Double(info.modified))
  entries[kSecAttrAccessControl as String] = SecAccessControl(
    rule: info.rule, accessibility: entries["pdmn"] as? String ?? "ak")
  return NSDictionary(dictionary: entries)
}
