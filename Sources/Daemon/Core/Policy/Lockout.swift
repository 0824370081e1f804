import WhorlSettings
import WhorlWire

/// One user's misses in a row, and whether the password is due.
///
/// Nothing but `recordPassword` clears a lock. In particular a match does not, and neither does a change of settings.
package struct Lockout: Equatable, Sendable {
  package enum Lock: String, Sendable { case none, misses, request, damage }

  package var misses = 0
  package var lock = Lock.none
  package var lastPassword: Instant?
  /// The first enrolment, or when the daemon first saw this user's prints. Until a password has been proven, the
  /// default `password-every` counts from then.
  package var enrolled: Instant?
  /// The account's `passwordStamp` at the later of `lastPassword` and `enrolled`.
  package var passwordStamp: String?
  /// How many relayed passwords have failed the daemon's check in a row, and when the last did. PAM counts each of
  /// those as a failed login of the account.
  package var relayFailures = 0
  package var lastRelayFailure: Instant?

  package init(lock: Lock = .none) { self.lock = lock }

  /// The lock that refuses a finger even as a second factor: too many misses, or a damaged record.
  package func missLock(under settings: Settings) -> Refusal? {
    if lock == .damage { return Refusal(.damagedRecord) }
    return lock == .misses || misses >= settings.maxMisses ? Refusal(.tooManyMisses) : nil
  }

  /// Why a finger cannot stand in for the password until the user has typed the password.
  package func obstacle(for account: Account?, under settings: Settings, at now: Instant) -> Refusal? {
    if let missLock = missLock(under: settings) { return missLock }
    if lock == .request { return Refusal(.lockedOnRequest) }
    if let passwordStamp, let current = account?.passwordStamp, passwordStamp != current {
      return Refusal(.dueAfterChange)
    }
    if settings.passwordAfterBoot, lastPassword?.boot != now.boot { return Refusal(.dueAfterBoot) }
    return shareOfIntervalUsed(for: account, under: settings, at: now) >= 1 ? Refusal(.dueByAge) : nil
  }

  package func missesLeft(under settings: Settings) -> Int { lock == .none ? max(settings.maxMisses - misses, 0) : 0 }

  /// Whether a proven password would clear misses or lift a lock.
  package func needsPassword(for account: Account?, under settings: Settings, at now: Instant) -> Bool {
    misses > 0 || obstacle(for: account, under: settings, at: now) != nil
  }

  /// True if `needsPassword` is, or if a tenth of `password-every` has passed, so that it is worth checking a password
  /// to restart that interval.
  package func wantsPassword(for account: Account?, under settings: Settings, at now: Instant) -> Bool {
    needsPassword(for: account, under: settings, at: now)
      || shareOfIntervalUsed(for: account, under: settings, at: now) >= 0.1
  }

  package mutating func recordMiss(under settings: Settings) {
    misses += 1
    if lock != .damage, misses >= settings.maxMisses { lock = .misses }
  }

  package mutating func recordMatch(under settings: Settings) { if missLock(under: settings) == nil { misses = 0 } }

  /// `account` must have been looked up before the password was checked, so that a change meanwhile is not missed.
  package mutating func recordPassword(of account: Account?, at now: Instant) {
    misses = 0
    lock = .none
    lastPassword = now
    passwordStamp = account?.passwordStamp ?? passwordStamp
  }

  package mutating func recordFirstEnrolment(of account: Account, at now: Instant) {
    enrolled = now
    passwordStamp = account.passwordStamp
  }

  /// Sets `enrolled` and `passwordStamp` for prints that fprintd or an earlier Whorl stored. It keeps values that are
  /// set.
  package mutating func recordFirstSight(of account: Account, at now: Instant) {
    enrolled = enrolled ?? now
    passwordStamp = passwordStamp ?? account.passwordStamp
  }

  package func acceptsRelay(at now: Instant) -> Bool {
    guard let waited = lastRelayFailure.flatMap(now.elapsed) else { return true }
    return waited >= Backoff.relay.delay(afterFailures: relayFailures)
  }

  /// The first failure causes no wait, because a directory server that is down looks like a wrong password. With
  /// `askedForMore` the wait starts at once: a stack that asked a second question, such as for a one-time password,
  /// will ask it every time.
  package mutating func recordRelayFailure(at now: Instant, askedForMore: Bool) {
    relayFailures = max(relayFailures + 1, askedForMore ? Backoff.relay.freeFailures + 1 : 0)
    lastRelayFailure = now
  }

  mutating func forgetRelayFailures() {
    relayFailures = 0
    lastRelayFailure = nil
  }

  package mutating func demandPassword() { if lock == .none { lock = .request } }

  /// The fraction of `password-every` that has passed; the password is due at 1. A start that seems to lie in the
  /// future counts as long past.
  private func shareOfIntervalUsed(for account: Account?, under settings: Settings, at now: Instant) -> Double {
    guard let interval = settings.passwordInterval(forDirectoryAccount: account?.isInDirectory == true) else {
      return 0
    }
    let starts = settings.passwordEvery == .standard ? [lastPassword, enrolled].compactMap { $0 } : [lastPassword]
    // A user with no record has no prints, or is about to get a record.
    guard !starts.isEmpty else { return 0 }
    return starts.compactMap { $0.flatMap(now.elapsed) }.min().map { $0 / interval } ?? .infinity
  }
}
