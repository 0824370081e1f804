import WhorlSystem
import WhorlWire

/// Checks one-time codes. Each is accepted once, and guesses slow down.
@Daemon struct CodeChecker {
  let store: any CodeStore
  let clock: any DaemonClock
  /// Two guesses at once must not both read the record before either has written it.
  let vaultWriters: Limiter

  func check(_ code: SecretBytes, of user: String) async throws(Refusal) {
    await vaultWriters.enter(user)
    defer { vaultWriters.leave(user) }
    guard var record = try await store.record(of: user) else { throw Refusal(.codeNotSetUp) }
    let now = clock.now
    let waited = record.lastGuess.flatMap(now.elapsed) ?? now.sinceBoot
    let wait = Backoff.code.delay(afterFailures: record.failures) - waited
    guard wait <= .zero else { throw Refusal(.throttled, String(Int(wait.seconds) + 1)) }

    record.lastGuess = now
    if let step = store.step(of: code, key: record.key, at: now.wall), step > record.lastStep {
      record.lastStep = step
      record.failures = 0
    } else {
      record.failures += 1
    }
    // Write the record before answering, right or wrong, so that a crash can neither erase a guess nor let a code be
    // used twice.
    try await store.setRecord(record, of: user)
    guard record.failures == 0 else { throw Refusal(.wrongCode) }
  }
}
