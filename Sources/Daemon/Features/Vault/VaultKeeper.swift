import WhorlCore
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Opens each user's vault with the passwords that the daemon sees, and has it follow a change of password.
@Daemon final class VaultKeeper {
  /// How long a request waits for the check of a relayed password. After that it asks for the password itself, in case
  /// a directory server is not answering.
  private static let patienceWithRelay = Duration.seconds(5)

  let vault: any Vault
  private let stable: StablePasswords
  private let keptPasswords: KeptPasswords
  private let exchanges: OpenExchanges
  private let relayChecks: RelayChecks
  private let journal: Journal
  /// All that may open or protect one user's vault runs in turn.
  private let turns = Limiter()
  /// For each user, how many proven passwords have yet to be tried.
  private var untried: [String: Int] = [:]
  private let changed = Condition()
  /// For each user, the stamp of a password that was proven but did not open the vault. It is not worth checking again.
  private var stampsThatFailed: [String: String] = [:]

  init(vault: any Vault, keptPasswords: KeptPasswords, core: CoreParts) {
    self.vault = vault
    self.keptPasswords = keptPasswords
    stable = StablePasswords(
      accounts: core.adapters.accounts, passcodes: core.adapters.passcodes, pamFolders: core.adapters.pamFolders)
    exchanges = core.exchanges
    relayChecks = core.relayChecks
    journal = core.journal
  }

  // MARK: For requests

  /// The vault's state, after the passwords that are being checked and the kept password have been tried on it.
  func settledState(of account: Account) async -> VaultState {
    let user = account.name
    if !isCurrent(vault.state(of: user), for: account) {
      await relayChecks.waitForCheck(of: user, atMost: Self.patienceWithRelay)
      await waitForPasswords(of: user)
      await openWithKeptPassword(for: account)
    }
    let state = vault.state(of: user)
    // Close a provisional vault whose password is no longer the account's, so that nothing is stored under that
    // password.
    guard state.isProvisional, state.stamp != account.vaultStamp else { return state }
    await vault.close(for: user)
    return vault.state(of: user)
  }

  func waitForPasswords(of user: String) async { await changed.wait { untried[user] == nil } }

  /// Returns whether the secret opens the vault.
  func open(with secret: SecretBytes, for account: Account) async throws(Refusal) -> Bool {
    try await turns.inTurn(account.name) { () throws(Refusal) in try await vault.open(with: secret, for: account.name) }
  }

  /// Protects the vault, which must be open or new, with a passphrase. If that equals one of the accepted `answers`, it
  /// is recorded as the login password: by choosing it, the user has confirmed that it is not a one-time code.
  func protect(with passphrase: SecretBytes, for account: Account, answers: [SecretBytes]) async throws(Refusal) {
    let isPassword = answers.contains { $0.elementsEqual(passphrase) }
    let protection = await stable.protection(by: passphrase, isPassword ? .password : .passphrase, of: account)
    try await turns.inTurn(account.name) { () throws(Refusal) in
      try await vault.protect(with: protection, for: account.name)
    }
  }

  /// Opens the vault with what the password stack has accepted. A vault that is new, or open already, takes the
  /// password among those answers for the future. Returns whether one of them opens the vault now.
  @discardableResult func openOrProtect(with answers: [SecretBytes], of account: Account) async throws(Refusal) -> Bool
  {
    let fits = try await turns.inTurn(account.name) { () throws(Refusal) in
      try await openOrProtectInTurn(with: answers, of: account)
    }
    stampsThatFailed[account.name] = isCurrent(vault.state(of: account.name), for: account) ? nil : account.vaultStamp
    return fits
  }

  /// Lets the user's other requests that are asking for the vault's password go on without it.
  func tellOthersIfOpen(after exchange: Exchange) {
    guard vault.state(of: exchange.caller.user).condition == .open else { return }
    for other in exchanges.ofSameUser(as: exchange) where other !== exchange { other.noteVaultOpened() }
  }

  // MARK: For passwords that were typed for something else

  /// Whether it is worth checking a password that a host's stack has accepted.
  func wantsPassword(of account: Account, hasFingers: Bool) -> Bool {
    let state = vault.state(of: account.name)
    guard !isCurrent(state, for: account), state.credential == .password, state.condition != .damaged,
      stampsThatFailed[account.name] != account.vaultStamp, account.hasPassword
    else { return false }
    // Do not check a password just to create a vault if the user has no fingers, and so may never want one, or if the
    // check would be a second login at a directory server.
    if state.condition == .notCreated, !hasFingers || account.isInDirectory { return false }
    return stable.stackTakesPasswordAlone
  }

  /// Tries the answers on the vault. It returns at once, so that the request they were typed for is not delayed.
  func openInBackground(with answers: [SecretBytes], of account: Account, typedFor exchange: Exchange) {
    let user = account.name
    if account.isInDirectory, vault.state(of: user).condition == .notCreated { return }
    untried[user, default: 0] += 1
    Loop.spawn {
      do throws(Refusal) { try await openOrProtect(with: answers, of: account) } catch {
        journal.note(.warning, "the vault of \(user) was not opened: \(error.message)", topic: "vault")
      }
      untried[user] = untried[user].flatMap { $0 > 1 ? $0 - 1 : nil }
      changed.signal()
      tellOthersIfOpen(after: exchange)
    }
  }

  /// `account` must have been looked up after the change.
  func changePassword(from old: SecretBytes, to new: SecretBytes, of account: Account) async throws(Refusal) {
    let user = account.name
    try await turns.inTurn(user) { () throws(Refusal) in
      let state = vault.state(of: user)
      guard state.credential == .password, state.stamp != nil else { return }
      // Use the old password only if the vault is closed. It may be a temporary one from root, which the vault has
      // never had.
      if state.condition != .open { guard try await vault.open(with: old, for: user) else { return } }
      guard await stable.isPassword(new, of: user) else { return }
      try await vault.protect(with: stable.protection(by: new, .password, of: account), for: user)
    }
  }

  // MARK: Opening

  /// Whether the vault is open, and would open again with what the user types now.
  private func isCurrent(_ state: VaultState, for account: Account) -> Bool {
    state.condition == .open && (state.credential == .passphrase || state.stamp == account.vaultStamp)
  }

  private func openOrProtectInTurn(with answers: [SecretBytes], of account: Account) async throws(Refusal) -> Bool {
    let user = account.name
    let state = vault.state(of: user)
    guard state.credential == .password, !state.isBeyondRepair(for: account) else { return false }
    // A directory's password can change with no sign of it here, so there the password is tried each time.
    if isCurrent(state, for: account), !account.isInDirectory { return true }

    var password: SecretBytes?
    for answer in answers where state.stamp != nil && password == nil {
      if try await vault.open(with: answer, for: user) { password = answer }
    }
    if password != nil, state.stamp == account.vaultStamp { return true }
    if password == nil, state.condition == .open || state.stamp == nil {
      password = await stable.password(among: answers, of: user)
    }
    guard let password else { return false }
    try await vault.protect(with: stable.protection(by: password, .password, of: account), for: user)
    return true
  }

  private func openWithKeptPassword(for account: Account) async {
    let user = account.name
    guard keptPasswords.isEnabled(for: user), vault.state(of: user).condition != .open,
      stampsThatFailed[user] != account.vaultStamp, let password = await keptPasswords.passwordIfUndisturbed(of: user)
    else { return }
    _ = try? await openOrProtect(with: [password], of: account)
  }
}

extension Account {
  /// Changes when the name goes to another account, and when the password is seen to change.
  var vaultStamp: String { "\(uid) \(passwordStamp ?? "")" }
}

extension VaultState {
  /// Whether the account's password has changed since the vault was given one.
  func hasPreviousPassword(of account: Account) -> Bool {
    guard credential == .password, !isProvisional, let stamp, stamp != account.vaultStamp else { return false }
    // If the account has no password now, there is none for an open vault to switch to.
    return condition == .closed || account.hasPassword
  }

  /// True for a damaged vault that cannot be saved. Lost key files are rewritten only from a key that is still in
  /// memory, and only after the login password. Any program could otherwise choose the passphrase.
  func isBeyondRepair(for account: Account) -> Bool {
    condition == .damaged && !(keyIsOnlyInMemory && account.hasPassword)
  }
}
