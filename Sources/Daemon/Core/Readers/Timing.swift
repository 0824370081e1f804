/// The waits that the rules name. Tests shorten them.
package struct Timing: Sendable {
  /// After this long, a request that might be behind a lock screen gives the reader up.
  package var unattended = Duration.seconds(60)
  /// How long a finger that is already down may finish its scan after a cancel.
  package var lastScan = Duration.seconds(2)
  /// How long a driver may finish after its result, on the bus. fprintd's `VerifyStop` waits as long.
  package var finish = Duration.seconds(1)
  /// How long the reader must stay untouched before a resumed request believes it.
  package var settle = Duration.milliseconds(750)
  /// The same after any result, on a reader that announces a finger as it comes down.
  package var lift = Duration.milliseconds(300)
  /// How long the reader stays open after a request, to see its finger go and to be ready for the next. The kernel suspends
  /// it 2 s after that.
  package var linger = Duration.seconds(6)
  /// How long after sleep a reader may be missing or failing without that being news.
  package var wake = Duration.seconds(60)

  package init() {}
}
