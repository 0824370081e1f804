import WhorlCore
import WhorlSystem
import WhorlWire

/// What the features need from outside. whorld passes in the real ones, and WhorlTesting ones in memory.
package struct FeatureAdapters: Sendable {
  let vault: any Vault
  let keptPasswords: any KeptPasswordStore
  let keyEngine: any KeyEngine
  let history: any UserRecordStore
  let uses: any UserRecordStore
  package var arePasskeysOn: @Daemon () -> Bool = { false }
  package let prompts = AgentPrompts()
  package var simulator: (any ReaderSimulator)?
  /// True if the vault is on an encrypted disk.
  package var isStateEncrypted: @Daemon () async -> Bool = { false }

  package init(
    vault: any Vault, keptPasswords: any KeptPasswordStore, keyEngine: any KeyEngine, history: any UserRecordStore,
    uses: any UserRecordStore
  ) {
    self.vault = vault
    self.keptPasswords = keptPasswords
    self.keyEngine = keyEngine
    self.history = history
    self.uses = uses
  }
}

/// The one list of features. Each has a folder beside this file, with its operations, their rules and its service.
@Daemon package struct Features: FeatureSet {
  private let status: StatusReport
  private let sensors: Sensors
  private let fingers: Fingers
  private let simulation: Simulation
  private let secrets: Secrets
  private let vaultCommands: VaultCommands
  private let keys: Keys
  private let passkeys: Passkeys
  private let codes: OneTimeCodes
  private let keyring: Keyring
  private let accounts: StoredAccounts
  private let history: History
  private let uses: Uses
  private let prompts: AgentPrompts

  package init(_ adapters: FeatureAdapters, on core: CoreParts) {
    let vault = adapters.vault
    let keptPasswords = KeptPasswords(
      adapters.keptPasswords, accounts: core.adapters.accounts, prints: core.prints.store, journal: core.journal)
    let keeper = VaultKeeper(vault: vault, keptPasswords: keptPasswords, core: core)
    let keyLoader = KeyLoader(engine: adapters.keyEngine)
    let losses = TPMLosses(in: vault, engine: adapters.keyEngine)
    let sensorContext = SensorContext(core: core, keptPasswords: keptPasswords)

    status = StatusReport(core: core)
    sensors = Sensors(context: sensorContext)
    secrets = Secrets(in: vault, engine: adapters.keyEngine, losses: losses, core: core)
    keys = Keys(in: vault, loader: keyLoader, losses: losses, core: core)
    passkeys = Passkeys(in: vault, areOn: adapters.arePasskeysOn, loader: keyLoader, losses: losses, core: core)
    codes = OneTimeCodes(store: vault.codes, core: core)
    keyring = Keyring(
      keptPasswords: keptPasswords, keeper: keeper, journal: core.journal, isStateEncrypted: adapters.isStateEncrypted)
    let survey = VaultSurvey(vault: vault, secrets: secrets.secrets, keys: keys.keys, engine: adapters.keyEngine)
    vaultCommands = VaultCommands(keeper: keeper, survey: survey, core: core)
    fingers = Fingers(sensors: sensorContext, keeper: keeper, survey: survey)
    simulation = Simulation(simulator: adapters.simulator, fingers: fingers, core: core)
    accounts = StoredAccounts(vault: vault, sensors: sensorContext)
    history = History(store: adapters.history, core: core)
    uses = Uses(store: adapters.uses, core: core)
    prompts = adapters.prompts
  }

  package func job(for request: Request, core: CoreJobs) -> any Job {
    switch request.operation {
    case .authenticate(let challenge): core.authenticate(challenge, onlyWith: request.scan.finger)
    case .relayPassword(let password): core.relay(password)
    case .lock: core.lock()
    case .unlock: core.unlock()

    case .status: StatusJob(.report, status)
    case .listProblems: StatusJob(.listProblems, status)
    case .awaitScreenLock: StatusJob(.awaitScreenLock, status)
    case .watchScans: StatusJob(.watchScans, status)
    case .cancelScan(let id): StatusJob(.cancelScan(id: id), status)
    case .describeDialog(let token, let account): StatusJob(.describeDialog(token: token, account: account), status)

    case .showPrompt(let token): PromptJob(token: token, prompts)

    case .listHistory(let cursor): HistoryJob(after: cursor, history)

    case .listUses: UseJob(.list, uses)
    case .setUse(let use, let isOn): UseJob(.set(use, isOn: isOn), uses)

    case .listFingers: FingerJob(.list, fingers)
    case .enroll(let finger): FingerJob(.enroll(finger), fingers)
    case .deleteFingers(let finger): FingerJob(.delete(finger), fingers)

    case .listReaders(let lookingInside): SensorJob(.list(lookingInside: lookingInside), sensors)
    case .claimReader: SensorJob(.claim, sensors)
    case .tidySensor(let reader, let tidying): SensorJob(.tidy(reader: reader, tidying), sensors)

    case .simulate(let action, let finger): SimulationJob(action, finger: finger, simulation)

    case .listSecrets(let cursor, let name, let askingTPM):
      SecretJob(.list(after: cursor, named: name, askingTPM: askingTPM), secrets)
    case .describeSecret(let name): SecretJob(.describe(name), secrets)
    case .readSecret(let name): SecretJob(.read(name), secrets)
    case .storeSecret(let info, let value, let replacing): SecretJob(.store(info, value, replacing: replacing), secrets)
    case .updateSecret(let name, let info, let value): SecretJob(.update(name, to: info, value), secrets)
    case .deleteSecret(let name): SecretJob(.delete(name), secrets)
    case .deleteSecretIfEqual(let name, let value): SecretJob(.deleteIfEqual(name, value), secrets)
    case .listDeletedSecrets(let cursor): SecretJob(.listDeleted(after: cursor), secrets)
    case .restoreSecret(let name, let version): SecretJob(.restore(name, version: version), secrets)
    case .purgeDeletedSecrets(let name): SecretJob(.purgeDeleted(name), secrets)
    case .exportSecrets(let cursor, let withFinger): SecretJob(.export(after: cursor, withFinger: withFinger), secrets)
    case .importSecrets(let items, let replacing): SecretJob(.import(items, replacing: replacing), secrets)

    case .describeVault: VaultJob(.describe, vaultCommands)
    case .openVault: VaultJob(.open, vaultCommands)
    case .resetVault: VaultJob(.reset, vaultCommands)
    case .recoverVault: VaultJob(.recover, vaultCommands)
    case .setVaultPassphrase: VaultJob(.setPassphrase, vaultCommands)
    case .passwordChanged(let old, let new): VaultJob(.followPassword(old: old, new: new), vaultCommands)

    case .listKeys(let cursor, let onlyOwn, let askingTPM):
      KeyJob(.list(after: cursor, onlyThisProgram: onlyOwn, askingTPM: askingTPM), keys)
    case .createKey(let info): KeyJob(.create(info), keys)
    case .useKey(let keyRequest): KeyJob(.use(keyRequest), keys)
    case .deleteKey(let name): KeyJob(.delete(name), keys)

    case .listPasskeys(let cursor): PasskeyJob(.list(after: cursor), passkeys)
    case .deletePasskey(let name): PasskeyJob(.delete(name), passkeys)
    case .registerPasskey(let registration): PasskeyJob(.register(registration), passkeys)
    case .signInWithPasskey(let signIn): PasskeyJob(.signIn(signIn), passkeys)
    case .passkeyAgreementKey: PasskeyJob(.agreementKey, passkeys)

    case .checkCodesAreSetUp: CodeJob(.checkSetUp, codes)
    case .setUpCodes: CodeJob(.setUp, codes)
    case .removeCodes: CodeJob(.remove, codes)

    case .describeKeyring: KeyringJob(.describe, keyring)
    case .enableKeyring(let allowing): KeyringJob(.enable(allowingUnencryptedDisk: allowing), keyring)
    case .disableKeyring: KeyringJob(.disable, keyring)

    case .listAccounts(let cursor): AccountJob(.list(after: cursor), accounts, history)
    case .moveAccount(let old, let new): AccountJob(.move(from: old, to: new), accounts, history)
    case .deleteAccount(let name): AccountJob(.delete(name), accounts, history)
    }
  }

  package var vault: any VaultHooks { vaultCommands.opener }
  package var keptPassword: any KeptPasswordHooks { keyring }

  package func scanFailed(on reader: ReaderState, isPrintLost: Bool) async {
    await SensorStorage(of: reader, in: sensors.context).reclaimLostPrints(isCertain: isPrintLost)
  }

  package func usersRestriction(on request: Request, by caller: Caller) -> Refusal? {
    uses.restriction(on: request, by: caller)
  }

  package func requestEnded(_ exchange: Exchange, with refusal: Refusal?) { history.record(exchange, refusal: refusal) }

  package func shutDown() async { await history.write() }
}
