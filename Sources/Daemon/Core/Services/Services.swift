import WhorlSystem
import WhorlWire

/// Hands each grant to the service that does its operation.
@Daemon struct Services {
  let screenLocks: ScreenLocks
  let locking: Locking
  let relay: PasswordRelay
  let status: StatusReport
  let fingers: Fingers
  let sensors: Sensors
  let simulation: Simulation?
  let secrets: Secrets
  let transfer: SecretBackups
  let vault: VaultCommands
  let keys: Keys
  let passkeys: Passkeys
  let problems: RecentProblems
  let watchers: ScanWatchers
  let codes: OneTimeCodes
  let keyring: Keyring
  let accounts: StoredAccounts

  /// Starts what can be done before the grant, and gives the caller nothing.
  func prepare(for exchange: Exchange) {
    keys.prepare(for: exchange)
    passkeys.prepare(for: exchange)
  }

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let exchange = grant.exchange
    switch exchange.operation {
    case .authenticate:
      if exchange.caller.kind == .locker { screenLocks.lockerWasAuthenticated(in: exchange) }
      if grant.releasesLoginPassword { return try await keyring.perform(grant) }
      return .authenticated(grant.finger)
    case .awaitScreenLock:
      // `ScreenLocks` ends it.
      try await exchange.wait { false }
      return .done
    case .lock, .unlock: return try await locking.perform(grant)
    case .relayPassword: return try await relay.perform(grant)
    case .status: return await status.perform(grant)
    case .listFingers, .enroll, .deleteFingers: return try await fingers.perform(grant)
    case .listReaders, .claimReader, .tidySensor: return try await sensors.perform(grant)
    case .simulate:
      guard let simulation else { throw Refusal(.noSimulator) }
      return try await simulation.perform(grant)
    case .listSecrets, .describeSecret, .readSecret, .storeSecret, .updateSecret, .deleteSecret, .deleteSecretIfEqual,
      .listDeletedSecrets, .restoreSecret, .purgeDeletedSecrets:
      return try await secrets.perform(grant)
    case .exportSecrets, .importSecrets: return try await transfer.perform(grant)
    case .describeVault, .openVault, .resetVault, .recoverVault, .setVaultPassphrase, .passwordChanged:
      return try await vault.perform(grant)
    case .listKeys, .createKey, .useKey, .deleteKey: return try await keys.perform(grant)
    case .listPasskeys, .deletePasskey, .registerPasskey, .signInWithPasskey, .passkeyAgreementKey:
      return try await passkeys.perform(grant)
    case .listProblems: return .problems(problems.lines(for: exchange.caller.uid))
    case .watchScans, .cancelScan: return try await watchers.perform(grant)
    case .checkCodesAreSetUp, .setUpCodes, .removeCodes: return try await codes.perform(grant)
    case .describeKeyring, .enableKeyring, .disableKeyring: return try await keyring.perform(grant)
    case .listAccounts, .moveAccount, .deleteAccount: return try await accounts.perform(grant)
    }
  }
}

extension Refusal {
  /// A service was given a grant for an operation that is not its own.
  static var wrongService: Refusal { Refusal(.notPermitted) }
}
