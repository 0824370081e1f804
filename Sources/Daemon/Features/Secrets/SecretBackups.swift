import WhorlCore
import WhorlSystem
import WhorlWire

/// The daemon's half of `whorl secret export` and `import`: whole items, a batch at a time.
@Daemon struct SecretBackups {
  let secrets: UserSecrets
  let owners: Owners

  func export(after cursor: String, of user: String, given proven: Factors) async throws(Refusal) -> Reply {
    let page = try await secrets.store.page(after: cursor, of: user, holding: .wholeItems)
    let released = page.entries.filter {
      $0.info.mayBeExported && $0.info.alternatives.contains(where: proven.isSuperset)
    }
    return .wholeItems(
      released.compactMap { item in item.value.map { WholeItem(item.info, value: $0) } }, next: page.next)
  }

  /// Imports the items. An existing secret is replaced only with `replacing`, and not if that would change the rule
  /// that guards it. One that can never be read again is always replaced.
  func store(_ items: [WholeItem], replacing: Bool, for caller: Caller) async throws(Refusal) -> Reply {
    let user = caller.user
    for item in items {
      try item.info.checkSizes(with: item.value)
      guard item.info.mayBeExported, item.info.name.variant != nil else {
        throw Refusal(.badRequest, tr("an export cannot hold “%1”", item.info.name.text))
      }
    }

    var toSave: [StoredItem] = []
    var passedOver: [Int] = []
    var newItems = 0
    for (index, item) in items.enumerated() {
      var imported = StoredItem(info: item.info, value: item.value)
      imported.info.sequence = StorageOrder.sequence(broughtIn: item.info.sequence)
      imported.valueSince = secrets.clock.now.wall
      if let present = try await secrets.readableItem(item.info.name, of: user) {
        guard !present.info.isUsable || (replacing && !present.needsProof(toBecome: item.info.rule)) else {
          passedOver.append(index)
          continue
        }
        try await secrets.prepareToReplace(present, with: &imported, holding: item.value, of: user)
      } else if try await !secrets.store.contains(item.info.name, of: user) {
        newItems += 1
      }
      toSave.append(imported)
    }
    guard try await secrets.store.hasRoom(for: newItems, of: user) else {
      throw Refusal(.tooManyItems, String(Limits.itemsPerUser))
    }
    try await owners.recordOwner(caller)
    try await secrets.save(toSave, of: user)
    return .imported(passedOver: passedOver)
  }
}
