import WhorlSystem
import WhorlWire

/// The users' lockouts. A change that the disk refuses is kept in memory, and no scan starts until it has been written.
@Daemon final class Lockouts {
  private enum Disk {
    case untested, writable
    case failing(Refusal)
  }

  private let store: any LockoutStore
  private var disk = Disk.untested
  private var unwritten: [String: Lockout] = [:]
  private let writers = Limiter()

  init(_ store: any LockoutStore) { self.store = store }

  subscript(user: String) -> Lockout { unwritten[user] ?? store.lockout(of: user) }

  /// Why a miss could not be counted now.
  var storageProblem: Refusal? { if case .failing(let problem) = disk { problem } else { nil } }

  /// If the write fails this throws, but the change still holds in memory. Nothing is written when nothing changed.
  func update(_ user: String, _ change: (inout Lockout) -> Void) async throws(Refusal) {
    await writers.enter(user)
    defer { writers.leave(user) }
    let before = self[user]
    var after = before
    change(&after)
    guard after != before || unwritten[user] != nil else { return }
    do {
      try await store.save(after, of: user)
    } catch {
      unwritten[user] = after
      disk = .failing(error)
      throw error
    }
    unwritten[user] = nil
    if unwritten.isEmpty { disk = .writable }
  }

  /// Call before a scan. It brings `storageProblem` up to date.
  func testDisk() async {
    if case .writable = disk { return }
    do {
      for user in unwritten.keys { try await update(user) { _ in } }
      try await store.proveWritable()
      if unwritten.isEmpty { disk = .writable }
    } catch {
      disk = .failing(error)
    }
  }
}
