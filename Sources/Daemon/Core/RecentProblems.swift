import WhorlSystem

/// The latest errors, for `whorl report`. Unlike the log, they name no user, program, secret or device.
@Daemon package final class RecentProblems {
  private struct Entry {
    let text: String
    /// Nil for one that concerns every user.
    let uid: UInt32?
    let time: Duration
  }

  private static let mostForEach = 10

  private let clock: any DaemonClock
  private var entries: [Entry] = []

  init(clock: any DaemonClock) { self.clock = clock }

  package func add(_ text: String, for uid: UInt32? = nil) {
    entries.removeAll { $0.uid == uid && $0.text == text }
    if entries.count(where: { $0.uid == uid }) >= Self.mostForEach,
      let oldest = entries.firstIndex(where: { $0.uid == uid })
    {
      entries.remove(at: oldest)
    }
    entries.append(Entry(text: text, uid: uid, time: clock.now.sinceBoot))
  }

  /// The oldest first, each with its age.
  package func lines(for uid: UInt32?) -> [String] {
    entries.filter { $0.uid == nil || $0.uid == uid }.map {
      "\((clock.now.sinceBoot - $0.time).milliseconds / 1000) s ago: \($0.text)"
    }
  }
}
