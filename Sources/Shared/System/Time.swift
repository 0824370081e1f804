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

/// Formats a time in the local time zone, with a strftime format.
package func localTime(_ secondsSince1970: Int64, format: String) -> String {
  var seconds = time_t(secondsSince1970)
  var date = tm()
  var text = [CChar](repeating: 0, count: 64)
  localtime_r(&seconds, &date)
  let size = strftime(&text, text.count, format, &date)
  return String(decoding: text.prefix(size).map(UInt8.init(bitPattern:)), as: UTF8.self)
}
