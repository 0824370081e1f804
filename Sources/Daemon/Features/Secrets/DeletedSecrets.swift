import WhorlCore
import WhorlSystem
import WhorlWire

/// One kept version of a secret.
struct DeletedVersion {
  /// The secret under its original name, without the version's number.
  let item: StoredItem
  /// Counts up among the versions that share a service and an account.
  let number: Int

  /// In the store, a version's variant begins with its number.
  init(stored: StoredItem) {
    let variant = (stored.info.name.variant ?? "").utf8
    let digits = variant.prefix { $0 != UInt8(ascii: " ") }
    var item = stored
    item.info.name.variant = String(decoding: variant.dropFirst(digits.count + 1), as: UTF8.self)
    self.init(item, number: Int32(String(decoding: digits, as: UTF8.self)).map(Int.init) ?? 0)
  }

  init(_ item: StoredItem, number: Int) {
    self.item = item
    self.number = number
  }

  var stored: StoredItem {
    var stored = item
    stored.info.name.variant = "\(number) \(item.info.name.variant ?? "")"
    return stored
  }

  var secondsInUse: Int64 { item.deleted - min(max(item.valueSince, 0), item.deleted) }

  /// About how many bytes the version takes on disk: whole blocks, and one more for its folder.
  var size: Int { (WholeItem(item.info, value: item.value ?? SecretBytes()).size / 4096 + 2) * 4096 }
}

/// Keeps what was deleted or replaced for 30 days, so that a program cannot destroy a secret which it may not read.
///
/// The caller runs one user's calls one at a time, apart from `version`.
@Daemon final class DeletedSecrets {
  private struct Usage {
    var bytes = 0
    /// When the versions were last counted, and the expired ones erased.
    let sweptAt: Duration
  }

  private let store: any ItemStore
  private let clock: any DaemonClock
  private var usage: [String: Usage] = [:]

  init(_ store: any ItemStore, clock: any DaemonClock) {
    self.store = store
    self.clock = clock
  }

  // MARK: Reading

  func page(after cursor: String, of user: String) async throws(Refusal) -> Page<DeletedVersion> {
    let page = try await store.page(after: cursor, of: user, holding: .descriptions(named: nil))
    return Page(page.entries.filter { !hasExpired($0) }.map(DeletedVersion.init), next: page.next)
  }

  /// Calls `body` for each version that can be restored, without its value.
  func forEachItem(of user: String, _ body: (StoredItem) -> Void) async throws(Refusal) {
    try await store.forEachItem(of: user) { if !hasExpired($0) { body(DeletedVersion(stored: $0).item) } }
  }

  /// With no number, the newest. A name with no variant means the plain secret, if that has a version.
  func version(_ number: Int?, of name: ItemName, user: String) async throws(Refusal) -> DeletedVersion? {
    let all = try await versions(sharing: name, of: user).filter { !hasExpired($0.item) }
    let exact = all.last { $0.item.info.name.identity == name.identity }
    let found = number == nil ? exact ?? (name.variant == nil ? all.last : nil) : all.first { $0.number == number }
    guard let found else { return nil }
    return try await store.item(found.stored.info.name, of: user).map(DeletedVersion.init)
  }

  /// Oldest first, and without their values.
  private func versions(sharing name: ItemName, of user: String) async throws(Refusal) -> [DeletedVersion] {
    var versions: [DeletedVersion] = []
    try await store.forEachItem(of: user, holding: .descriptions(named: name)) {
      if $0.deleted > 0 { versions.append(DeletedVersion(stored: $0)) }
    }
    return versions.sorted { $0.number < $1.number }
  }

  private func hasExpired(_ item: StoredItem) -> Bool {
    item.deleted < clock.now.wall - Int64(Limits.deletedItemDays) * 86400
  }

  // MARK: Changing

  /// Throws if a guarded secret cannot be kept, so that it is not lost. One with the rule `none` is kept only while
  /// half of the room is free.
  func keep(_ item: StoredItem, of user: String, ignoring number: Int? = nil) async throws(Refusal) {
    guard item.value != nil else { return }
    var item = item
    item.deleted = clock.now.wall
    let namesakes = try await versions(sharing: item.info.name, of: user)
    let new = DeletedVersion(item, number: (namesakes.last?.number ?? 0) + 1)
    let earlier = namesakes.filter {
      $0.item.info.name.identity == item.info.name.identity && !hasExpired($0.item) && $0.number != number
    }

    guard try await hasRoom(for: new, of: user) else {
      if item.info.rule == .unrestricted { return }
      throw Refusal(.tooManyDeleted)
    }
    try await store.save([new.stored], of: user)
    usage[user]?.bytes += new.size
    try await erase(Self.surplus(among: earlier + [new]), of: user)
  }

  /// The versions to erase. The oldest is kept, and so are the newest five, since one mistake often follows another. So
  /// are those that were really in use, which a program's repeated writes would otherwise push out: each that lasted a
  /// day, and the newest that lasted an hour.
  private static func surplus(among versions: [DeletedVersion]) -> [DeletedVersion] {
    let lastedAnHour = versions.last { $0.secondsInUse >= 3600 }
    return versions.dropFirst().dropLast(5).filter { $0.secondsInUse < 86400 && $0.number != lastedAnHour?.number }
  }

  /// Erases the unrestricted versions that hold a value which is now guarded. Any program could otherwise restore one
  /// and read the value.
  func eraseUnguardedCopies(of name: ItemName, user: String, where isCopy: (StoredItem) async -> Bool)
    async throws(Refusal)
  {
    // Other variants are left alone, or a program could plant guesses there and see which one vanishes.
    let own = try await versions(sharing: name, of: user).filter { $0.item.info.name.identity == name.identity }
    for version in own where version.item.info.rule == .unrestricted {
      guard let whole = try await store.item(version.stored.info.name, of: user), await isCopy(whole) else { continue }
      try await erase([version], of: user)
    }
  }

  func erase(_ versions: [DeletedVersion], of user: String) async throws(Refusal) {
    for name in versions.map(\.stored.info.name) {
      let size = (try? await store.item(name, of: user)).map { DeletedVersion(stored: $0).size } ?? 0
      try await store.remove([name], of: user)
      usage[user]?.bytes -= size
    }
  }

  /// Erases the versions of one secret, or of all. Returns how many there were.
  func purge(_ name: ItemName?, of user: String) async throws(Refusal) -> Int {
    var names: [ItemName] = []
    try await store.forEachItem(of: user, holding: .descriptions(named: name)) { names.append($0.info.name) }
    usage[user] = nil
    try await store.remove(names, of: user)
    return names.count
  }

  /// Erases what has expired, at most once a day.
  func sweepIfDue(for user: String) async throws(Refusal) {
    if let sweptAt = usage[user]?.sweptAt, clock.now.sinceBoot - sweptAt < .seconds(86400) { return }
    try await sweep(for: user)
  }

  private func hasRoom(for version: DeletedVersion, of user: String) async throws(Refusal) -> Bool {
    func fits(within limit: Int) -> Bool { (usage[user]?.bytes ?? 0) + version.size <= limit }
    try await sweepIfDue(for: user)
    guard version.item.info.rule != .unrestricted else { return fits(within: Limits.deletedBytesPerUser / 2) }
    // Count again before refusing, because `usage` may be that of a vault which has been set aside since.
    if !fits(within: Limits.deletedBytesPerUser) { try await sweep(for: user) }
    return fits(within: Limits.deletedBytesPerUser)
  }

  private func sweep(for user: String) async throws(Refusal) {
    var counted = Usage(sweptAt: clock.now.sinceBoot)
    var expired: [ItemName] = []
    try await store.forEachItem(of: user, holding: .wholeItems) { item in
      // A file that cannot be read has no date, and stays.
      guard item.deleted > 0 else { return }
      if hasExpired(item) { expired.append(item.info.name) } else { counted.bytes += DeletedVersion(stored: item).size }
    }
    try await store.remove(expired, of: user)
    usage[user] = counted
  }
}
