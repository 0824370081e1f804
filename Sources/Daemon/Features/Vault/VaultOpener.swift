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
      // The password check was refused because others are running. Wait, since one of those may be about to open the
      // vault.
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

  /// Opens or creates the vault once this request's password has been proven. It asks for the previous password or a
  /// passphrase if that is needed too.
  func finish(opening account: Account, in exchange: Exchange) async throws(Refusal) {
    await keeper.waitForPasswords(of: account.name)
    var state = keeper.vault.state(of: account.name)
    // `openInBackground` only logs its errors. Repeat its work here, so that an error reaches the user.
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

  /// Protects an open vault with the account's present password, if it has an earlier one: root may have set a new
  /// password, or a backup may have been restored.
  func followChangedPassword(of account: Account, in exchange: Exchange) async throws(Refusal) {
    guard keeper.vault.state(of: account.name).hasPreviousPassword(of: account) else { return }
    try await exchange.provePassword()
    await keeper.waitForPasswords(of: account.name)
    try await protectWithProvenPassword(of: account, in: exchange)
  }

  /// Protects the vault with the proven password. If that cannot be used, as a one-time code cannot, this asks for a
  /// passphrase, or the vault would need the previous password after every boot.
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
