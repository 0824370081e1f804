/// What limits the guessing of one user's password.
package struct PasswordAttempts {
  static let mostAtOnce = 4
  var running = 0
  /// Attempts since the last success. Each is counted before it is checked, so neither hanging up nor running several
  /// at once gains anything.
  private var count = 0
  private var nextAllowed = Duration.zero

  package init() {}

  /// Counts an attempt, and returns how long it has to wait. No attempt is refused, so the right password always gets
  /// its turn. The wait is capped at what `mostAtOnce` running attempts could cause, so that abandoned attempts cannot
  /// make it grow without limit.
  package mutating func countAttempt(at now: Duration) -> Duration {
    let wait = max(nextAllowed - now, .zero)
    count += 1
    let longestWait = Backoff.password.longest * Self.mostAtOnce
    nextAllowed = now + min(wait + Backoff.password.delay(afterFailures: count), longestWait)
    return wait
  }

  mutating func recordSuccess() {
    count = 0
    nextAllowed = .zero
  }
}
