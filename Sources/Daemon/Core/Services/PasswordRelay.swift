import WhorlSystem
import WhorlWire

/// Checks a password that a host's PAM stack has accepted, so that typing it at any prompt lifts the lockout, renews a
/// kept password and opens the vault. The daemon does not take the host's word for it.
@Daemon final class PasswordRelay {
  private let passwords: Passwords
  private let users: UserStates
  private let keptPasswords: KeptPasswords
  private let keeper: VaultKeeper
  private let clock: any DaemonClock
  private var usersBeingChecked: Set<String> = []
  private let checkEnded = Condition()

  init(
    passwords: Passwords, users: UserStates, keptPasswords: KeptPasswords, keeper: VaultKeeper, clock: any DaemonClock
  ) {
    self.passwords = passwords
    self.users = users
    self.keptPasswords = keptPasswords
    self.keeper = keeper
    self.clock = clock
  }

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let exchange = grant.exchange
    guard case .relayPassword(let password) = exchange.operation else { throw .wrongService }
    let user = exchange.caller.user
    let facts = exchange.facts.latest
    let lockout = facts.user.lockout
    var isWanted = lockout.wantsPassword(for: facts.account, under: facts.settings, at: facts.now)
    if !isWanted, facts.ownershipConflict == nil, let account = facts.account {
      isWanted = keeper.wantsPassword(of: account, hasFingers: !facts.usableFingers.isEmpty)
    }
    if !isWanted { isWanted = await keptPasswords.needsRenewal(for: user) }
    guard isWanted, lockout.acceptsRelay(at: facts.now), !usersBeingChecked.contains(user) else { return .done }

    usersBeingChecked.insert(user)
    keeper.setExpectingPassword(true, of: user)
    defer {
      keeper.setExpectingPassword(false, of: user)
      usersBeingChecked.remove(user)
      checkEnded.signal()
    }
    do {
      try await passwords.verify(PasswordCheck(in: exchange, given: password))
    } catch {
      // Nobody is there to answer a second question, so that ends as a cancel.
      guard error.cause == .wrongPassword || error.cause == .userCancel else { throw error }
      try await users.lockouts.update(user) {
        $0.recordRelayFailure(at: clock.now, askedForMore: error.cause == .userCancel)
      }
      throw error
    }
    try await users.lockouts.update(user) { $0.forgetRelayFailures() }
    return .done
  }

  /// Lets a prompt that follows a password at once find the lock lifted.
  func waitForCheck(of user: String, atMost limit: Duration) async {
    await checkEnded.wait(atMost: limit) { !usersBeingChecked.contains(user) }
  }
}
