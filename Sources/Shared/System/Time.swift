import WhorlCSystem

/// The time since the boot, which setting the date does not change. `CLOCK_BOOTTIME` includes time asleep, and
/// `CLOCK_MONOTONIC` does not.
package func timeSinceBoot(on clock: clockid_t = CLOCK_BOOTTIME) -> Duration {
  var time = timespec()
  clock_gettime(clock, &time)
  return .seconds(time.tv_sec) + .milliseconds(time.tv_nsec / 1_000_000)
}

/// How long the calling thread keeps a processor busy with this work, whatever else the machine is doing.
package func processorTime(of work: () -> Void) -> Duration {
  let start = timeSinceBoot(on: CLOCK_THREAD_CPUTIME_ID)
  work()
  return timeSinceBoot(on: CLOCK_THREAD_CPUTIME_ID) - start
}

extension Duration {
  package var milliseconds: Int { Int(clamping: attoseconds / 1_000_000_000_000_000) }
  package var seconds: Double { self / .seconds(1) }
}
