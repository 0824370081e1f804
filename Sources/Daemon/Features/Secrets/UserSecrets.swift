import WhorlCore
import WhorlSystem
import WhorlWire

/// Every user's secrets, judged against the present fingers and TPM. Whatever it deletes or replaces can be restored.
@Daemon struct UserSecrets {
  let store: any ItemStore
  let deleted: DeletedSecrets
  let prints: any PrintStore
  let engine: any KeyEngine
  let losses: TPMLosses
  let clock: any DaemonClock
  let guesses = ValueGuesses()

  // MARK: Reading

  /// Fills in a name's missing variant: the plain secret if there is one, or else the only secret with that service and
  /// account.
  func resolve(_ name: ItemName, of user: String) async throws(Refusal) -> ItemName {
    guard name.variant == nil else { return name }
    let plain = ItemName(service: name.service, account: name.account, variant: "")
    guard try await !store.contains(plain, of: user) else { return plain }
    let names = try await store.page(after: "", of: user, holding: .descriptions(named: name)).entries.map(\.info.name)
    guard names.count > 1 else { return names.first ?? plain }
    let shown = names.prefix(10).map(\.text) + (names.count > 10 ? ["…"] : [])
    throw Refusal(.itemAmbiguous, shown.joined(separator: "; "))
  }

  func item(_ name: ItemName, of user: String) async throws(Refusal) -> StoredItem? {
    guard let item = try await store.item(resolve(name, of: user), of: user) else { return nil }
    return try await judge([item], of: user).first
  }

  /// Like `item(_:of:)`, but returns nil for an item that is too damaged to describe.
  func readableItem(_ name: ItemName, of user: String) async throws(Refusal) -> StoredItem? {
    do { return try await item(name, of: user) } catch {
      guard error.cause == .itemDamaged else { throw error }
      return nil
    }
  }

  /// The item whose rule has to be satisfied for this operation, if there is one.
  func item(whoseRuleGuards operation: SecretOperation, of user: String) async throws(Refusal) -> StoredItem? {
    switch operation {
    case .read(let name), .update(let name, _, _): return try await item(name, of: user)
    case .store(let info, _, replacing: true):
      return try await readableItem(info.name, of: user).flatMap { $0.needsProof(toBecome: info.rule) ? $0 : nil }
    case .restore(let name, let number):
      guard let version = try await deleted.version(number, of: name, user: user)?.item else { return nil }
      if version.info.rule == .unrestricted, let present = try await readableItem(version.info.name, of: user),
        present.needsProof(toBecome: .unrestricted)
      {
        return present
      }
      return try await judge([version], of: user).first
    default: return nil
    }
  }

  /// Sets each item's state. Unless `askingTPMAgain`, an item that the TPM had when last asked counts as not lost.
  func judge(_ items: [StoredItem], of user: String, askingTPMAgain: Bool = false) async throws(Refusal) -> [StoredItem]
  {
    let token = items.allSatisfy(\.enrolment.isEmpty) ? [] : try await prints.enrolmentToken(of: user)
    let lost = await losses.anchors(among: items.map(\.anchor), of: user, askingAgain: askingTPMAgain)
    var judged: [StoredItem] = []
    for var item in items {
      item.info.isLost = lost.contains(item.anchor)
      let fingersChanged = item.info.rule.fingers == .currentSet && item.enrolment != token
      item.info.state = item.value == nil || item.info.isLost ? .damaged : fingersChanged ? .fingersChanged : .intact
      judged.append(item)
    }
    return judged
  }

  /// The secret's plain value, decrypted by the TPM if it is bound to one.
  func value(of item: StoredItem) async throws(Refusal) -> SecretBytes {
    guard let value = item.value else { throw Refusal(.itemDamaged, item.info.name.text) }
    return item.anchor.isEmpty ? value : try await engine.unbind(value, anchor: item.anchor)
  }

  func item(_ item: StoredItem, has value: SecretBytes) async -> Bool {
    (try? await self.value(of: item))?.elementsEqual(value) == true
  }

  // MARK: Changing

  /// An item in the form in which it is stored.
  func makeItem(_ info: ItemInfo, value: SecretBytes, of user: String) async throws(Refusal) -> StoredItem {
    try info.checkSizes(with: value)
    var item = StoredItem(info: info, value: value)
    item.valueSince = clock.now.wall
    item.info.state = .intact
    item.info.isLost = false
    if info.rule.fingers == .currentSet { item.enrolment = try await prints.enrolmentToken(of: user) }
    if info.isBoundToDevice, let (bound, anchor) = try await engine.bind(value) {
      item.value = bound
      item.anchor = anchor
    }
    return item
  }

  /// Call before `new`, which holds `value`, is saved over `old`. Returns true if the value stays the same. Otherwise
  /// it keeps `old` as a deleted version. `restored` is the number of a version that is being restored, which does not
  /// count towards the limit on versions.
  @discardableResult func prepareToReplace(
    _ old: StoredItem, with new: inout StoredItem, holding value: SecretBytes, restored: Int? = nil, of user: String
  ) async throws(Refusal) -> Bool {
    guard try await guesses.isRight(for: old, of: user, by: { await item(old, has: value) }) else {
      try await deleted.keep(old, of: user, ignoring: restored)
      return false
    }
    new.valueSince = old.valueSince
    return true
  }

  func save(_ items: [StoredItem], of user: String) async throws(Refusal) {
    try await store.save(items, of: user)
    for item in items { guesses.startAgain(for: item.info.name, of: user) }
  }
}

extension StoredItem {
  /// True if changing to `rule` requires the proof of the present rule. It does not if that rule asks for nothing, or
  /// can never be satisfied again.
  func needsProof(toBecome rule: AccessRule) -> Bool {
    info.rule != rule && info.rule != .unrestricted && info.isUsable
  }
}
