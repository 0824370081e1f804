import WhorlCore
import WhorlSystem
import WhorlWire

/// Asks for what opens a closed vault, or protects a new one, in the middle of the request that needs it.
@Daemon struct VaultOpener: VaultHooks {
  private static let patienceWithOtherRequests = Duration.seconds(15)

  let keeper: VaultKeeper
  let questions: VaultQuestions

  func isClosed(for account: Account) async -> Bool { await keeper.settledState(of: account).condition != .open }
  func waitForPasswords(of user: String) async { await keeper.waitForPasswords(of: user) }

  func wantsPassword(of account: Account, hasFingers: Bool) -> Bool {
    keeper.wantsPassword(of: account, hasFingers: hasFingers)
  }

  func openInBackground(with answers: [SecretBytes], of account: Account, typedFor exchange: Exchange) {
    keeper.openInBackground(with: answers, of: account, typedFor: exchange)
  }

  /// Returns when the vault is open. Another prompt may open it first, and this one then stops asking.
  func open(for exchange: Exchange) async throws(Refusal) {
    guard let account = exchange.facts.latest.account else { throw Refusal(.unknownUser, exchange.caller.user) }
    let state = keeper.vault.state(of: account.name)
    if state.condition == .open { return }
    if state.isBeyondRepair(for: account) { throw Refusal(.vaultKeyUnavailable, tr("its file is missing or damaged")) }
    let prompt = exchange.request.prompt
    guard prompt == .dialog || (prompt == .plain && exchange.job.needs.clientExpectsQuestions) else {
      throw .vaultClosed
    }

    exchange.vaultWait = .asking
    defer { exchange.vaultWait = .none }
    do {
      if prompt == .dialog { try await exchange.showDialog(steps: [.passcode]) }
      try await ask(for: state, of: account, in: exchange)
    } catch {
      // Only a few passwords are checked at once, and one of those may be about to open it.
      if error.cause == .throttled {
        await exchange.changed.wait(atMost: Self.patienceWithOtherRequests) {
          exchange.vaultWait == .openedElsewhere || exchange.cancellation != nil
        }
      }
      try exchange.throwIfCancelled()
      guard exchange.vaultWait == .openedElsewhere else { throw error }
    }
    keeper.tellOthersIfOpen(after: exchange)
  }

  /// Goes on from a password that this request has proven already.
  func finish(opening account: Account, in exchange: Exchange) async throws(Refusal) {
    await keeper.waitForPasswords(of: account.name)
    var state = keeper.vault.state(of: account.name)
    // The work in the background only logs its errors. Doing it again brings them to the user.
    if state.condition != .open, state.stamp == nil || state.stamp == account.vaultStamp {
      try await keeper.openOrProtect(with: exchange.acceptedAnswers, of: account)
      state = keeper.vault.state(of: account.name)
    }
    guard state.condition != .open else { return }
    guard state.stamp != nil else { return try await choosePassphrase(for: account, in: exchange) }

    if state.credential == .password { exchange.tell(.passwordHasChanged) }
    try await questions.ask(state.credential == .password ? .previousPassword : .passphrase, in: exchange) {
      secret throws(Refusal) in try await keeper.open(with: secret, for: account)
    }
    if state.credential == .password { try await protectWithProvenPassword(of: account, in: exchange) }
  }

  /// Gives an open vault the password that root has set meanwhile, or the present one after a backup was restored.
  func followChangedPassword(of account: Account, in exchange: Exchange) async throws(Refusal) {
    guard keeper.vault.state(of: account.name).hasPreviousPassword(of: account) else { return }
    try await exchange.provePassword()
    await keeper.waitForPasswords(of: account.name)
    try await protectWithProvenPassword(of: account, in: exchange)
  }

  /// If the vault cannot take the password, it would ask for the previous one after every boot. So it gets a passphrase.
  private func protectWithProvenPassword(of account: Account, in exchange: Exchange) async throws(Refusal) {
    if try await keeper.openOrProtect(with: exchange.acceptedAnswers, of: account) { return }
    try await choosePassphrase(for: account, in: exchange)
  }

  private func ask(for state: VaultState, of account: Account, in exchange: Exchange) async throws(Refusal) {
    if state.credential == .password, account.hasPassword {
      exchange.tell(state.stamp == nil ? .vaultIsNew : .vaultIsClosed)
      try await exchange.provePassword()
    }
    try await finish(opening: account, in: exchange)
  }

  private func choosePassphrase(for account: Account, in exchange: Exchange) async throws(Refusal) {
    exchange.tell(.passphraseIsNeeded)
    let passphrase = try await questions.choosePassphrase(in: exchange)
    try await keeper.protect(with: passphrase, for: account, answers: exchange.acceptedAnswers)
  }
}
