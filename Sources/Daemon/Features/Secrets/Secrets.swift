import WhorlCore
import WhorlSystem
import WhorlWire

/// The keychain's operations.
@Daemon final class Secrets {
  let vault: any Vault
  let secrets: UserSecrets
  let gitCommands: GitCommands
  private let backups: SecretBackups
  private let owners: Owners
  private let clock: any DaemonClock
  private let writers: Limiter
  /// A Flatpak's new secret costs a listing, so each Flatpak holds only one place in the queue of `writers`.
  private let flatpakWriters = Limiter()

  init(in vault: any Vault, engine: any KeyEngine, losses: TPMLosses, core: CoreParts) {
    self.vault = vault
    owners = core.owners
    clock = core.clock
    writers = core.vaultWriters
    secrets = UserSecrets(
      store: vault.secrets, deleted: DeletedSecrets(vault.deletedSecrets, clock: clock), prints: core.prints.store,
      engine: engine, losses: losses, clock: clock)
    gitCommands = GitCommands(processes: core.adapters.processes)
    backups = SecretBackups(secrets: secrets, owners: owners)
  }

  private var store: any ItemStore { secrets.store }

  /// `checked` is the secret whose rule the grant has met, if one guards the operation.
  func perform(_ operation: SecretOperation, checkedAgainst checked: StoredItem?, under grant: borrowing Grant)
    async throws(Refusal) -> Reply
  {
    let caller = grant.caller
    let user = caller.user
    switch operation {
    // Reading one secret is quick, and does not wait for the user's listings and changes.
    case .read, .describe: return try await run(operation, checkedAgainst: checked, for: caller)
    default:
      let flatpak = caller.flatpakID.map { user + "/" + $0 }
      if let flatpak { await flatpakWriters.enter(flatpak) }
      defer { if let flatpak { flatpakWriters.leave(flatpak) } }
      await writers.enter(user)
      defer { writers.leave(user) }
      try await requireSameGuard(as: checked, for: operation, of: user)
      // A failed sweep is ignored: a closed vault can be listed while it is empty, and a full disk must not keep an open
      // one from being read.
      try? await secrets.deleted.sweepIfDue(for: user)
      return try await run(operation, checkedAgainst: checked, for: caller)
    }
  }

  private func run(_ operation: SecretOperation, checkedAgainst checked: StoredItem?, for caller: Caller)
    async throws(Refusal) -> Reply
  {
    let user = caller.user
    switch operation {
    case .read(let name):
      // Release the very item whose rule was checked, even if another has been stored under its name since.
      guard let checked else { throw Refusal(.itemNotFound, name.text) }
      secrets.guesses.startAgain(for: checked.info.name, of: user)
      return .item(checked.info, value: try await secrets.value(of: checked))
    case .describe(let name): return .item(try await item(name, of: user).info, value: nil)
    case .list(let cursor, let name, let askingTPM):
      let page = try await store.page(after: cursor, of: user, holding: .descriptions(named: name))
      let judged = try await secrets.judge(page.entries, of: user, askingTPMAgain: askingTPM)
      return .items(judged.map(\.info), next: page.next)
    case .listDeleted(let cursor): return try await listDeleted(after: cursor, of: user)
    case .purgeDeleted(let name): return .count(try await secrets.deleted.purge(name, of: user))
    case .export(let cursor, let withFinger):
      return try await backups.export(after: cursor, of: user, given: withFinger ? [.finger, .passcode] : .passcode)
    case .import(let items, let replacing): return try await backups.store(items, replacing: replacing, for: caller)
    case .store(let info, let value, let replacing): try await add(info, value, replacing: replacing, for: caller)
    case .update(let name, let info, let value): try await update(name, to: info, value, of: user)
    case .delete(let name): try await delete(name, of: user)
    case .deleteIfEqual(let name, let value): try await delete(name, ifEqualTo: value, of: user)
    case .restore(let name, let number): try await restore(name, version: number, of: user)
    }
    return .done
  }

  /// Throws if another change replaced the guarding secret between the user's proof and this operation's turn.
  private func requireSameGuard(as checked: StoredItem?, for operation: SecretOperation, of user: String)
    async throws(Refusal)
  {
    guard let present = try await secrets.item(whoseRuleGuards: operation, of: user)?.info else { return }
    guard present.name.identity == checked?.info.name.identity, present.rule == checked?.info.rule,
      present.state == checked?.info.state
    else { throw Refusal(.superseded) }
  }

  private func item(_ name: ItemName, of user: String) async throws(Refusal) -> StoredItem {
    guard let item = try await secrets.item(name, of: user) else { throw Refusal(.itemNotFound, name.text) }
    return item
  }

  // MARK: Storing

  private func add(_ info: ItemInfo, _ value: SecretBytes, replacing: Bool, for caller: Caller) async throws(Refusal) {
    let user = caller.user
    var info = info
    info.name = try await secrets.resolve(info.name, of: user)
    info.modified = clock.now.wall
    info.created = info.modified
    info.sequence = StorageOrder.sequence(after: try await store.highestSequence(of: user))
    if try await store.contains(info.name, of: user) {
      guard replacing else { throw Refusal(.itemExists, info.name.text) }
    } else {
      try await requireRoom(of: user)
      if let id = caller.flatpakID { try await requireRoom(for: info.name, inFlatpak: id, of: user) }
    }
    let old = try await secrets.readableItem(info.name, of: user)
    // A variant's attributes are what its program finds it by.
    if let old, info.name.variant != "", info.attributes.isEmpty { info.attributes = old.info.attributes }

    var item = try await secrets.makeItem(info, value: value, of: user)
    try await owners.recordOwner(caller)
    if let old, try await secrets.prepareToReplace(old, with: &item, holding: value, of: user) {
      item.info.created = old.info.created
    }
    try await save(item, holding: value, of: user)
  }

  private func update(_ name: ItemName, to info: ItemInfo, _ newValue: SecretBytes?, of user: String)
    async throws(Refusal)
  {
    let old = try await item(name, of: user)
    let value = if let newValue { newValue } else { try await secrets.value(of: old) }
    var item = try await secrets.makeItem(info, value: value, of: user)
    item.info.name.variant = info.name.variant ?? old.info.name.variant
    item.info.modified = clock.now.wall
    item.info.created = old.info.created
    item.info.sequence = old.info.sequence
    // An item whose fingers have changed may have been opened by its password. It does not get the new fingers.
    if info.rule == old.info.rule { item.enrolment = old.enrolment }
    let isRenamed = item.info.name.identity != old.info.name.identity
    if isRenamed, try await store.contains(item.info.name, of: user) { throw Refusal(.itemExists, info.name.text) }
    try await secrets.prepareToReplace(old, with: &item, holding: value, of: user)
    try await save(item, holding: value, of: user)
    if isRenamed { try await store.remove([old.info.name], of: user) }
  }

  private func save(_ item: StoredItem, holding value: SecretBytes, of user: String) async throws(Refusal) {
    try await secrets.save([item], of: user)
    guard item.info.rule != .unrestricted else { return }
    try await secrets.deleted.eraseUnguardedCopies(of: item.info.name, user: user) {
      await secrets.item($0, has: value)
    }
  }

  private func requireRoom(of user: String) async throws(Refusal) {
    guard try await store.hasRoom(for: 1, of: user) else { throw Refusal(.tooManyItems, String(Limits.itemsPerUser)) }
  }

  /// Keeps one Flatpak from using up the room of the user's other programs.
  private func requireRoom(for name: ItemName, inFlatpak id: String, of user: String) async throws(Refusal) {
    let prefix = ItemName.servicePrefix(ofFlatpak: id).utf8
    var names = Set([name.identity])
    func note(_ item: StoredItem) {
      if item.info.name.service.utf8.starts(with: prefix) { names.insert(item.info.name.identity) }
    }
    try await store.forEachItem(of: user, note)
    try await secrets.deleted.forEachItem(of: user, note)
    guard names.count <= Limits.itemsPerFlatpak else { throw Refusal(.tooManyItems, String(Limits.itemsPerFlatpak)) }
  }

  // MARK: Deleting and restoring

  private func delete(_ givenName: ItemName, of user: String) async throws(Refusal) {
    let name = try await secrets.resolve(givenName, of: user)
    guard try await store.contains(name, of: user) else { throw Refusal(.itemNotFound, givenName.text) }
    if let item = try await secrets.readableItem(name, of: user) { try await secrets.deleted.keep(item, of: user) }
    try await store.remove([name], of: user)
    secrets.guesses.startAgain(for: name, of: user)
  }

  private func delete(_ name: ItemName, ifEqualTo value: SecretBytes, of user: String) async throws(Refusal) {
    let item = try await item(name, of: user)
    let isEqual = try await secrets.guesses.isRight(for: item, of: user) { () throws(Refusal) in
      let stored = try await secrets.value(of: item)
      return stored.starts(with: value) && stored.dropFirst(value.count).allSatisfy { $0 == 0x0A || $0 == 0x0D }
    }
    guard isEqual else { return }
    try await delete(item.info.name, of: user)
  }

  private func listDeleted(after cursor: String, of user: String) async throws(Refusal) -> Reply {
    let page = try await secrets.deleted.page(after: cursor, of: user)
    let judged = try await secrets.judge(page.entries.map(\.item), of: user)
    let items = zip(judged, page.entries).map { DeletedItem($0.info, deleted: $0.deleted, version: $1.number) }
    return .deletedItems(items, next: page.next)
  }

  /// If a secret has the name now, it is kept as a deleted version.
  private func restore(_ name: ItemName, version number: Int?, of user: String) async throws(Refusal) {
    guard let version = try await secrets.deleted.version(number, of: name, user: user) else {
      throw Refusal(.itemNotFound, name.text)
    }
    var item = version.item
    item.deleted = 0
    // Keep the value's time in use, so that the program which replaced it cannot push it out by doing that again.
    item.valueSince = clock.now.wall - version.secondsInUse
    let value = try await secrets.value(of: item)
    if let present = try await secrets.readableItem(item.info.name, of: user) {
      try await secrets.prepareToReplace(present, with: &item, holding: value, restored: version.number, of: user)
    } else if try await !store.contains(item.info.name, of: user) {
      try await requireRoom(of: user)
    }
    try await secrets.save([item], of: user)
    try await secrets.deleted.erase([version], of: user)
  }
}
