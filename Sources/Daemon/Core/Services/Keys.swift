import WhorlSystem
import WhorlWire

/// Signing keys. No reply holds a private part.
@Daemon struct Keys {
  let keys: UserKeys
  let loader: KeyLoader
  let owners: Owners
  let clock: any DaemonClock
  /// Each user's changes run one at a time, so that two cannot take the same name.
  let writers = Limiter()
  let listers = Limiter()

  /// Called while the user is being asked.
  func prepare(for exchange: Exchange) {
    guard case .useKey = exchange.operation, let key = exchange.facts.key else { return }
    loader.preload(source(of: key, user: exchange.caller.user), for: exchange)
  }

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let caller = grant.exchange.caller
    switch grant.exchange.operation {
    case .listKeys(let cursor, let onlyThisProgram):
      return try await list(after: cursor, madeBy: onlyThisProgram ? caller.executable : nil, of: caller.user)
    case .createKey(let info): return .keys([try await create(info, for: caller)], next: nil)
    case .useKey(let request):
      guard let key = grant.key else { throw Refusal(.keyNotFound, request.name) }
      return .keyResult(try await loader.use(source(of: key, user: caller.user), for: request.use, under: grant))
    case .deleteKey(let name):
      guard let key = grant.key else { throw Refusal(.keyNotFound, name) }
      try await delete(key.info, of: caller.user)
      return .done
    default: throw .wrongService
    }
  }

  private func source(of key: StoredKey, user: String) -> KeySource {
    KeySource(publicKey: key.info.publicKey, place: key.info.place, anchor: key.anchor) { [keys] () throws(Refusal) in
      try await keys.privatePart(of: key, user: user)
    }
  }

  private func list(after cursor: String, madeBy program: String?, of user: String) async throws(Refusal) -> Reply {
    await listers.enter(user)
    defer { listers.leave(user) }
    let page = try await keys.page(after: cursor, of: user)
    return .keys(page.entries.map(\.info).filter { program == nil || program == $0.program }, next: page.next)
  }

  private func create(_ wanted: KeyInfo, for caller: Caller) async throws(Refusal) -> KeyInfo {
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
    info.state = .intact
    try await owners.recordOwner(caller)
    try await keys.add(info, new, for: caller)
    return info
  }

  private func delete(_ info: KeyInfo, of user: String) async throws(Refusal) {
    await writers.enter(user)
    defer { writers.leave(user) }
    guard try await keys.key(named: info.name, of: user)?.info.publicKey == info.publicKey else {
      throw Refusal(.superseded)
    }
    try await keys.remove(info, of: user)
  }
}
