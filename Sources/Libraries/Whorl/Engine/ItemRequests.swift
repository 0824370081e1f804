import WhorlClient
import WhorlWire

/// The keychain's calls, blocking. The daemon applies each item's rule. Each call asks for the password if the vault is
/// closed.
extension PendingRequest {
  package func add(_ info: ItemInfo, _ value: SecretBytes, replacing: Bool) throws(Refusal) {
    try check(info, value)
    _ = try send(.storeSecret(info, value: value, replacing: replacing), reason: nil)
  }

  package func describe(_ name: ItemName) throws(Refusal) -> ItemInfo {
    try check(ItemInfo(name: name, rule: .unrestricted), nil)
    guard case .item(let info, _) = try send(.describeSecret(name), reason: nil) else {
      throw DaemonClient.unexpected
    }
    return info
  }

  package func read(_ name: ItemName, reason: String?) throws(Refusal) -> (info: ItemInfo, value: SecretBytes) {
    try check(ItemInfo(name: name, rule: .unrestricted), nil)
    let reply = try send(.readSecret(name), reason: reason)
    guard case .item(let info, let value?) = reply else { throw DaemonClient.unexpected }
    return (info, value)
  }

  package func update(_ givenName: ItemName, value: SecretBytes?, reason: String?, change: (inout ItemInfo) -> Void)
    throws(Refusal)
  {
    var info = try describe(givenName)
    let name = info.name
    change(&info)
    try check(info, value)
    _ = try send(.updateSecret(name, to: info, value: value), reason: reason)
  }

  /// The user's items, sorted by service and account. `name` limits them to those with its service and account.
  package func items(named name: ItemName? = nil, askingTPM: Bool = false) throws(Refusal) -> [ItemInfo] {
    var all: [ItemInfo] = []
    try forEachItem(named: name, askingTPM: askingTPM) { all.append($0) }
    return all.sorted { ($0.name.service, $0.name.account) < ($1.name.service, $1.name.account) }
  }

  /// Like `items`, but calls `body` for each item, in no order, and holds only one page in memory.
  package func forEachItem(named name: ItemName? = nil, askingTPM: Bool = false, _ body: (ItemInfo) -> Void)
    throws(Refusal)
  {
    if let name { try check(ItemInfo(name: name, rule: .unrestricted), nil) }
    try DaemonClient.forEachPage { cursor throws(Refusal) -> ([ItemInfo], String?)? in
      let listing = Operation.listSecrets(after: cursor, named: name, askingTPM: askingTPM)
      guard case .items(let page, let next) = try send(listing, reason: nil) else {
        return nil
      }
      return (page, next)
    } _: { page in
      for item in page { body(item) }
    }
  }

  /// Returns all deleted versions, sorted by name and then from the oldest version to the newest.
  package func deletedItems() throws(Refusal) -> [DeletedItem] {
    var all: [DeletedItem] = []
    try DaemonClient.forEachPage { cursor throws(Refusal) -> ([DeletedItem], String?)? in
      guard case .deletedItems(let page, let next) = try send(.listDeletedSecrets(after: cursor), reason: nil) else {
        return nil
      }
      return (page, next)
    } _: {
      all += $0
    }
    return all.sorted {
      ($0.info.name.service, $0.info.name.account, $0.version) < (
        $1.info.name.service, $1.info.name.account, $1.version
      )
    }
  }

  package func remove(_ name: ItemName) throws(Refusal) {
    try check(ItemInfo(name: name, rule: .unrestricted), nil)
    _ = try send(.deleteSecret(name), reason: nil)
  }

  /// Checks an item's sizes and name before it is sent. An item that the protocol could not even carry then gets the
  /// same clear refusal as one that the daemon turns down.
  private func check(_ info: ItemInfo, _ value: SecretBytes?) throws(Refusal) {
    try info.checkSizes(with: value)
    if info.name.text.utf8.contains(0) { throw Refusal(.badRequest, tr("a name cannot hold a NUL")) }
  }
}
