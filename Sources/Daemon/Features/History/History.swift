import WhorlCore
import WhorlSystem
import WhorlWire

/// Keeps each user's recent approvals and refusals, so that they can see what their finger has been used for.
@Daemon final class History {
  private let store: any UserRecordStore
  private let core: CoreParts
  /// By user, what has not been written yet. A write waits for a second, so that it never delays the program that has
  /// just been let in, and so that a flood of requests costs one write a second.
  private var unwritten: [String: HistoryLog] = [:]
  private var nextWrite: Loop.Timer?
  private let oneAtATime = Limiter()

  init(store: any UserRecordStore, core: CoreParts) {
    self.store = store
    self.core = core
  }

  func record(_ exchange: Exchange, refusal: Refusal?) {
    let (caller, tally) = (exchange.caller, exchange.tally)
    guard tally.wasNeeded || !tally.given.isEmpty, let uid = caller.uid else { return }
    // A PAM host hangs up when the user types the password instead. Whether that was right, the daemon is not told.
    if caller.kind != .program, refusal?.cause == .appCancel, tally.misses == 0 { return }

    var entry = HistoryEntry(exchange.purpose)
    entry.purpose.accounts = []
    // A password that was typed only to open the vault has approved nothing else.
    if !tally.wasNeeded { entry.purpose.action = .openVault }
    entry.operation = exchange.job.label.name
    if entry.purpose.action == .other { entry.operation += exchange.job.label.object.map { " " + $0 } ?? "" }
    entry.service = caller.service.printable(limit: 64)
    entry.time = core.clock.now.wall
    entry.factors = tally.given
    entry.misses = tally.misses
    entry.refusal = refusal
    if unwritten[caller.user]?.uid != uid { unwritten[caller.user] = HistoryLog(uid: uid) }
    unwritten[caller.user]?.add(entry)
    if nextWrite == nil { nextWrite = Loop.Timer(after: .seconds(1)) { [self] in Loop.spawn { await write() } } }
  }

  /// One page, the newest entry first. The cursor is the number of the last entry of the page before.
  func page(after cursor: String, of user: String, uid: UInt32) async throws(Refusal) -> Page<HistoryEntry> {
    await oneAtATime.enter()
    defer { oneAtATime.leave() }
    let file = try store.read(of: user)
    let recent = unwritten[user].flatMap { $0.uid == uid ? $0 : nil } ?? HistoryLog(uid: uid)
    let log = await onOwnThread { HistoryLog(uid: uid, file: file).followed(by: recent) }

    var page = Page<HistoryEntry>()
    let written = WireWriter()
    for (number, entry) in log.entries.reversed() where number < Int64(cursor) ?? .max {
      page.entries.append(entry)
      guard written.put(entry).bytes.count >= Limits.batchBytes else { continue }
      page.next = String(number)
      break
    }
    return page
  }

  /// What cannot be written, as on a full disk, stays in memory until the next try.
  func write() async {
    await oneAtATime.enter()
    defer { oneAtATime.leave() }
    nextWrite = nil
    for (user, recent) in exchange(&unwritten, with: [:]) {
      do throws(Refusal) {
        try await store.update(of: user) { HistoryLog(uid: recent.uid, file: $0).followed(by: recent).file }
      } catch {
        core.journal.note(.warning, "the history could not be written: " + error.message, topic: "history")
        unwritten[user] = unwritten[user].map(recent.followed) ?? recent
      }
    }
  }
}

extension HistoryLog {
  fileprivate func followed(by later: HistoryLog) -> HistoryLog {
    guard later.uid == uid else { return later }
    var whole = self
    for (_, entry) in later.entries { whole.add(entry) }
    return whole
  }
}
