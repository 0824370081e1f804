import WhorlSystem

/// The users whose relayed password is being checked. A request that follows such a password at once waits for the
/// check, so that it finds the lock lifted and the vault opening, and does not ask for the password that has just been
/// typed.
@Daemon package final class RelayChecks {
  private var users: Set<String> = []
  private let ended = Condition()

  func isRunning(for user: String) -> Bool { users.contains(user) }

  func begin(for user: String) { users.insert(user) }

  func end(for user: String) {
    users.remove(user)
    ended.signal()
  }

  package func waitForCheck(of user: String, atMost limit: Duration) async {
    await ended.wait(atMost: limit) { !users.contains(user) }
  }
}
