import WhorlSystem

/// The core's only source of the time. Tests pass in one that they can move.
@Daemon package protocol DaemonClock: Sendable {
  var now: Instant { get }
  /// The time since the boot, without time asleep. It measures short waits, and the reader's heat.
  var timeAwake: Duration { get }
}

/// A moment, by two measures: the time since the boot, which nobody can set, and the date, which outlasts a boot.
package struct Instant: Equatable, Sendable {
  package var boot: String
  /// Includes time asleep.
  package var sinceBoot: Duration
  /// Seconds since 1970.
  package var wall: Int64

  package init(boot: String, sinceBoot: Duration, wall: Int64) {
    self.boot = boot
    self.sinceBoot = sinceBoot
    self.wall = wall
  }

  /// Nil when `earlier` seems to lie in the future, so that each caller chooses the safe reading.
  package func elapsed(since earlier: Instant) -> Duration? {
    let elapsed = boot == earlier.boot ? sinceBoot - earlier.sinceBoot : .seconds(wall) - .seconds(earlier.wall)
    guard elapsed >= .zero else { return nil }
    // A moment of another boot is at least as old as this boot, even if the date has been set back.
    return boot == earlier.boot ? elapsed : max(elapsed, sinceBoot)
  }
}
