/// The time limits and delays of scans. Tests shorten them.
package struct Timing: Sendable {
  /// After this long, a request that might be behind a lock screen gives the reader up.
  package var unattended = Duration.seconds(60)
  /// How long a finger that is already down may finish its scan after a cancel.
  package var lastScan = Duration.seconds(2)
  /// How long a driver may finish after its result, on the bus. fprintd's `VerifyStop` waits as long.
  package var finish = Duration.seconds(1)
  /// How long the reader must stay untouched to show that an earlier finger has lifted, such as another request's.
  package var settle = Duration.milliseconds(750)
  /// The shorter wait that is enough after a result, on a reader that announces a finger as it comes down.
  package var lift = Duration.milliseconds(300)
  /// How long the reader stays open after a request, to see its finger go and to be ready for the next. The kernel
  /// suspends it 2 s after that.
  package var linger = Duration.seconds(6)
  /// How long after waking a reader may be missing or failing before clients are told.
  package var wake = Duration.seconds(60)

  package init() {}
}
