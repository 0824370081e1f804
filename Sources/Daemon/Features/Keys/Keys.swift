import WhorlCore
import WhorlSystem
import WhorlWire

/// Signing keys. No reply holds a private part.
@Daemon struct Keys {
  let vault: any Vault
  let keys: UserKeys
  let loader: KeyLoader
  let losses: TPMLosses
  let owners: Owners
  let clock: any DaemonClock
  /// Each user's changes run one at a time, so that two cannot take the same name.
  let writers = Limiter()
  let listers = Limiter()

  init(in vault: any Vault, loader: KeyLoader, losses: TPMLosses, core: CoreParts) {
    self.vault = vault
    keys = UserKeys(vault.keys, prints: core.prints.store, processes: core.adapters.processes)
    self.loader = loader
    self.losses = losses
    owners = core.owners
    clock = core.clock
  }

  func source(of key: StoredKey, user: String) -> KeySource {
    KeySource(publicKey: key.info.publicKey, place: key.info.place, anchor: key.anchor) { [keys] () throws(Refusal) in
      try await keys.privatePart(of: key, user: user)
    }
  }

  func list(after cursor: String, madeBy program: String?, askingTPM: Bool, of user: String) async throws(Refusal)
    -> Reply
  {
    let page = try await listers.inTurn(user) { () throws(Refusal) in try await keys.page(after: cursor, of: user) }
    if page.entries.isEmpty { try vault.refuseIfDamaged(for: user) }
    let listed = page.entries.filter { program == nil || program == $0.info.program }
    let lostNames = askingTPM ? await losses.names(among: listed, of: user) : []
    let infos = listed.map { key in
      var info = key.info
      info.isLost = lostNames.contains(info.name)
      return info
    }
    return .keys(infos, next: page.next)
  }

  func create(_ wanted: KeyInfo, for caller: Caller) async throws(Refusal) -> KeyInfo {
    await writers.enter(caller.user)
    defer { writers.leave(caller.user) }
    guard try await keys.key(named: wanted.name, of: caller.user) == nil else { throw Refusal(.keyExists, wanted.name) }
    try await keys.requireRoom(in: wanted.scope, of: caller.user)
    let new = try await loader.create(for: caller.user)

    var info = wanted
    info.publicKey = new.publicKey
    info.place = new.place
    info.program = info.scope == .user ? "" : caller.executable
    info.created = clock.now.wall
    info.sequence =
      info.scope == .process ? 0 : StorageOrder.sequence(after: try await keys.highestSequence(of: caller.user))
    info.state = .intact
    info.isLost = false
    try await owners.recordOwner(caller)
    try await keys.add(info, new, for: caller)
    return info
  }

  func delete(_ info: KeyInfo, of user: String) async throws(Refusal) {
    await writers.enter(user)
    defer { writers.leave(user) }
    guard try await keys.key(named: info.name, of: user)?.info.publicKey == info.publicKey else {
      throw Refusal(.superseded)
    }
    try await keys.remove(info, of: user)
  }
}
