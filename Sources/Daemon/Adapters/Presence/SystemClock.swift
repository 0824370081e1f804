import WhorlCSystem
import WhorlCore
import WhorlSystem

package struct SystemClock: DaemonClock {
  /// The boot's id. If the kernel gives none, a random one makes every start of the daemon count as a boot, so the
  /// password is asked for more often rather than less.
  private let boot = Files.text("/proc/sys/kernel/random/boot_id")?.trimmed ?? randomBytes(16).hexadecimal

  package init() {}

  package var now: Instant { Instant(boot: boot, sinceBoot: timeSinceBoot(), wall: Int64(time(nil))) }
  package var timeAwake: Duration { timeSinceBoot(on: CLOCK_MONOTONIC) }
}
