import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Opens each user's vault with the passwords that the daemon sees, and has it follow a change of password.
@Daemon final class VaultKeeper {
  /// A directory that does not answer must not keep a request from asking for the password itself.
  private static let patienceWithRelay = Duration.seconds(5)

  let vault: any Vault
  private let lasting: LastingPasswords
  private let keptPasswords: KeptPasswords
  private let pamFolders: PAMFolders
  private let exchanges: OpenExchanges
  private let journal: Journal
  /// All that may open or protect one user's vault runs in turn.
  private let turns = Limiter()
  /// For each user, how many proven passwords have yet to be tried, and whether a relayed one is being checked.
  private var untried: [String: Int] = [:]
  private var usersBeingRelayed: Set<String> = []
  private let changed = Condition()
  /// The stamp of a password that was proven and was of no use. It is not worth checking again.
  private var uselessStamps: [String: String] = [:]

  init(
    vault: any Vault, accounts: any AccountDirectory, keptPasswords: KeptPasswords, pamFolders: PAMFolders,
    exchanges: OpenExchanges, journal: Journal
  ) {
    self.vault = vault
    lasting = LastingPasswords(accounts: accounts)
    self.keptPasswords = keptPasswords
    self.pamFolders = pamFolders
    self.exchanges = exchanges
    self.journal = journal
  }

  // MARK: For requests

  /// The vault's state, once every password that is on its way has been tried, and the kept one too.
  func settledState(of account: Account) async -> VaultState {
    let user = account.name
    if !isCurrent(vault.state(of: user), for: account) {
      await changed.wait(atMost: Self.patienceWithRelay) { !usersBeingRelayed.contains(user) }
      await waitForPasswords(of: user)
      await openWithKeptPassword(for: account)
    }
    let state = vault.state(of: user)
    // Nothing may be stored under a password that is no longer the account's.
    guard state.isProvisional, state.stamp != account.vaultStamp else { return state }
    await vault.close(for: user)
    return vault.state(of: user)
  }

  func waitForPasswords(of user: String) async { await changed.wait { untried[user] == nil } }

  /// Returns whether the secret opens the vault. `answers` have just been accepted by the password stack, and the vault
  /// takes the password among them for the future.
  func open(with secret: SecretBytes, for account: Account, thenUsing answers: [SecretBytes] = []) async throws(Refusal)
    -> Bool
  {
    let opens = try await turns.inTurn(account.name) { () throws(Refusal) in
      try await vault.open(with: secret, for: account.name)
    }
    if opens, !answers.isEmpty { try await use(answers, of: account) }
    return opens
  }

  /// The vault must be open or new. A passphrase that is among the accepted `answers` is the login password, which the
  /// user has thereby declared to stay the same.
  func protect(with passphrase: SecretBytes, for account: Account, answers: [SecretBytes]) async throws(Refusal) {
    let isPassword = answers.contains { $0.elementsEqual(passphrase) }
    let protection = await lasting.protection(by: passphrase, isPassword ? .password : .passphrase, of: account)
    try await turns.inTurn(account.name) { () throws(Refusal) in
      try await vault.protect(with: protection, for: account.name)
    }
  }

  /// Opens the vault, or makes one, with what the password stack has accepted. It does nothing if that cannot be done.
  func use(_ answers: [SecretBytes], of account: Account) async throws(Refusal) {
    try await turns.inTurn(account.name) { () throws(Refusal) in try await apply(answers, of: account) }
    let isUseless = !isCurrent(vault.state(of: account.name), for: account)
    uselessStamps[account.name] = isUseless ? account.vaultStamp : nil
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
      uselessStamps[account.name] != account.vaultStamp, account.hasPassword
    else { return false }
    // A user with no vault may never want one, and should cost a directory no second check.
    if state.condition == .notCreated, !hasFingers || account.isInDirectory { return false }
    return PAMStack(of: passcodeService, in: pamFolders).admitsPasswordAlone
  }

  /// Has requests wait while a relayed password is checked, so that a program which starts with the session does not ask
  /// for the password that has just been typed.
  func setExpectingPassword(_ isExpecting: Bool, of user: String) {
    if isExpecting { usersBeingRelayed.insert(user) } else { usersBeingRelayed.remove(user) }
    changed.signal()
  }

  /// Returns at once, since the user is waiting behind that password.
  func useSoon(_ answers: [SecretBytes], of account: Account, typedFor exchange: Exchange) {
    let user = account.name
    untried[user, default: 0] += 1
    Loop.spawn {
      do throws(Refusal) { try await use(answers, of: account) } catch {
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
      guard state.credential == .password, state.stamp != nil, await !lasting.contradictsHash(new, of: user) else {
        return
      }
      // The old password has to fit even if the vault is open, since only the daemon's own check proves a password.
      guard try await vault.open(with: old, for: user) else { return }
      var protection = await lasting.protection(by: new, .password, of: account)
      // A directory's answer to the change cannot be seen here. With no stamp, the next login's password is checked.
      if account.isInDirectory { protection.stamp = "" }
      try await vault.protect(with: protection, for: user)
    }
  }

  // MARK: Opening

  /// Whether the vault is open, and would open again with what the user types now.
  private func isCurrent(_ state: VaultState, for account: Account) -> Bool {
    state.condition == .open && (state.credential == .passphrase || state.stamp == account.vaultStamp)
  }

  private func apply(_ answers: [SecretBytes], of account: Account) async throws(Refusal) {
    let user = account.name
    let state = vault.state(of: user)
    guard state.credential == .password, state.condition != .damaged else { return }
    // A directory's password can change with no sign of it here, so there the password is tried each time.
    guard !isCurrent(state, for: account) || account.isInDirectory else { return }

    let password = await lasting.password(among: answers, of: user)
    var fits = false
    if state.stamp != nil {
      for candidate in password.map({ [$0] }) ?? answers where !fits {
        fits = try await vault.open(with: candidate, for: user)
      }
    }
    let canProtect = fits || state.condition == .open || state.stamp == nil
    guard let password, canProtect, !fits || state.stamp != account.vaultStamp else { return }
    try await vault.protect(with: lasting.protection(by: password, .password, of: account), for: user)
  }

  private func openWithKeptPassword(for account: Account) async {
    let user = account.name
    guard keptPasswords.isEnabled(for: user), vault.state(of: user).condition != .open,
      uselessStamps[user] != account.vaultStamp, let password = await keptPasswords.passwordIfUndisturbed(of: user)
    else { return }
    try? await use([password], of: account)
  }
}

extension Account {
  /// Changes when the name goes to another account, and when the password is seen to change.
  var vaultStamp: String { "\(uid) \(passwordStamp ?? "")" }
}
