/// A wait that doubles with each failure past the first few.
struct Backoff {
  let freeFailures: Int
  let first: Duration
  let longest: Duration

  static let reader = Backoff(freeFailures: 1, first: .milliseconds(250), longest: .seconds(30))
  static let password = Backoff(freeFailures: 2, first: .seconds(1), longest: .seconds(30))
  static let code = Backoff(freeFailures: 4, first: .seconds(30), longest: .seconds(3600))
  /// For relayed passwords that fail. The waits are long so that the daemon's checks do not trip pam_faillock, whose
  /// default is to lock an account after three failures in 15 minutes.
  static let relay = Backoff(freeFailures: 1, first: .seconds(900), longest: .seconds(86400))

  func delay(afterFailures count: Int) -> Duration {
    count <= freeFailures ? .zero : min(first * (1 << min(count - freeFailures - 1, 20)), longest)
  }
}
