import WhorlSystem
import WhorlWire

/// Builds the parts of the core and connects them. It holds those that the doors and adapters talk to.
@Daemon package struct DaemonCore {
  package let callers: CallerIdentifier
  package let requests: RequestHandler
  package let readers: ReaderManager
  package let seat: SeatMonitor
  package let users: UserStates
  package let prints: Prints
  package let configuration = Configuration()
  package let journal: Journal

  package init(_ adapters: Adapters, timing: Timing = Timing()) {
    let clock = adapters.clock
    let vault = adapters.vault
    journal = Journal(clock: clock, write: adapters.log)

    // What the daemon knows.
    let exchanges = OpenExchanges()
    let accounts = AccountLookups(adapters.accounts)
    let owners = Owners(adapters.owners, accounts: accounts)
    readers = ReaderManager(
      clock: clock, timing: timing, configuration: configuration, sessions: adapters.sessions, journal: journal)
    users = UserStates(lockouts: Lockouts(adapters.lockouts), clock: clock, configuration: configuration)
    let keptPasswords = KeptPasswords(
      adapters.keptPasswords, accounts: adapters.accounts, prints: adapters.prints, journal: journal)
    let keeper = VaultKeeper(
      vault: vault, accounts: adapters.accounts, passcodes: adapters.passcodes, keptPasswords: keptPasswords,
      pamFolders: adapters.pamFolders,
      exchanges: exchanges, journal: journal)
    let secrets = UserSecrets(
      store: vault.secrets, deleted: DeletedSecrets(vault.deletedSecrets, clock: clock), prints: adapters.prints,
      engine: adapters.keyEngine, clock: clock)
    prints = Prints(adapters.prints, users: users, readers: readers, keptPasswords: keptPasswords)
    let keys = UserKeys(vault.keys, prints: adapters.prints, processes: adapters.processes)
    let passkeys = UserPasskeys(store: vault.passkeys, areOn: adapters.arePasskeysOn)
    let watchers = ScanWatchers(exchanges: exchanges)
    let screenLocks = ScreenLocks(users: users, exchanges: exchanges)
    seat = SeatMonitor(screenLocks: screenLocks, readers: readers, clock: clock, timing: timing)
    callers = CallerIdentifier(accounts: accounts, processes: adapters.processes)
    let locator = CallerLocator(processes: adapters.processes, sessions: adapters.sessions, seat: seat)
    let polkitQuestions = PolkitQuestions(locator: locator, seat: seat, readers: readers)
    let sources = FactSources(
      clock: clock, processes: adapters.processes, keeper: keeper, secrets: secrets,
      hasSimulator: adapters.simulator != nil,
      configuration: configuration, accounts: accounts, locator: locator, owners: owners, users: users, prints: prints,
      seat: seat, readers: readers, polkitQuestions: polkitQuestions, exchanges: exchanges,
      keptPasswords: keptPasswords, keys: keys, passkeys: passkeys,
      pamFolders: adapters.pamFolders, lockers: LockerSearch(processes: adapters.processes, seat: seat, users: users),
      accountChecks: AccountChecks(checker: adapters.passcodes, readers: readers, clock: clock),
      isStateEncrypted: adapters.isStateEncrypted)

    // How it gathers proofs.
    let vaultWriters = Limiter()
    let sensors = SensorContext(prints: prints, readers: readers, configuration: configuration, journal: journal)
    let scanning = ScanContext(
      readers: readers, users: users, usualFingers: adapters.lockouts, seat: seat, sensors: sensors, clock: clock,
      timing: timing, journal: journal, watchers: watchers, screenLocks: screenLocks)
    let passwords = Passwords(
      checker: adapters.passcodes, users: users, keptPasswords: keptPasswords, keeper: keeper, clock: clock,
      journal: journal)
    let codeChecker = CodeChecker(store: vault.codes, clock: clock, vaultWriters: vaultWriters)
    let factors = FactorChecks(
      scanning: scanning, passwords: passwords, codes: codeChecker, users: users, journal: journal)
    let opener = VaultOpener(keeper: keeper, questions: VaultQuestions(clock: clock), factors: factors)
    let authorizer = Authorizer(factors: factors, polkitQuestions: polkitQuestions, users: users, vaultOpener: opener)

    // What it does with a grant.
    let relay = PasswordRelay(
      passwords: passwords, users: users, keptPasswords: keptPasswords, keeper: keeper, clock: clock)
    let survey = VaultSurvey(vault: vault, secrets: secrets, keys: keys, engine: adapters.keyEngine)
    let fingers = Fingers(
      sensors: sensors, owners: owners, timing: timing, watchers: watchers, keeper: keeper, survey: survey)
    let keyLoader = KeyLoader(engine: adapters.keyEngine)
    let services = Services(
      screenLocks: screenLocks, locking: Locking(users: users, readers: readers, keeper: keeper), relay: relay,
      status: StatusReport(
        prints: adapters.prints, configuration: configuration, relay: relay, readers: readers,
        pamFolders: adapters.pamFolders),
      fingers: fingers, sensors: Sensors(context: sensors),
      simulation: adapters.simulator.map { [readers] in Simulation(simulator: $0, readers: readers, fingers: fingers) },
      secrets: Secrets(secrets, owners: owners, clock: clock, writers: vaultWriters),
      transfer: SecretBackups(secrets: secrets, owners: owners, writers: vaultWriters),
      vault: VaultCommands(keeper: keeper, opener: opener, survey: survey, owners: owners, writers: vaultWriters),
      keys: Keys(keys: keys, loader: keyLoader, owners: owners, clock: clock),
      passkeys: Passkeys(passkeys: passkeys, loader: keyLoader, owners: owners, clock: clock),
      problems: journal.problems, watchers: watchers,
      codes: OneTimeCodes(store: vault.codes, owners: owners, users: users, clock: clock, writers: vaultWriters),
      keyring: Keyring(keptPasswords: keptPasswords, keeper: keeper, journal: journal),
      accounts: StoredAccounts(
        owners: owners, accounts: accounts, vault: vault, sensors: sensors))

    let preflight = Preflight(
      configuration: configuration, screenLocks: screenLocks, relay: relay, keptPasswords: keptPasswords,
      readers: readers, usualFingers: adapters.lockouts, clock: clock, journal: journal)
    requests = RequestHandler(
      sources: sources, exchanges: exchanges, authorizer: authorizer, preflight: preflight, services: services,
      watchers: watchers, journal: journal)
    Loop.spawn { [prints] in await prints.recordFirstSight(of: owners.load(), accounts: accounts) }
  }

  /// Ends every scan, and returns when the readers are closed.
  package func shutDown() async { await readers.shutDown() }
}
