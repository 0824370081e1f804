import WhorlSystem
import WhorlWire

/// Builds the parts of the core and connects them. It holds those that the doors and adapters talk to.
@Daemon package struct DaemonCore {
  package let callers: CallerIdentifier
  package let requests: RequestHandler
  package let seat: SeatMonitor
  private let parts: CoreParts

  package var readers: ReaderManager { parts.readers }
  package var users: UserStates { parts.users }
  package var prints: Prints { parts.prints }
  package var configuration: Configuration { parts.configuration }
  package var clock: any DaemonClock { parts.clock }
  package var watchers: ScanWatchers { parts.watchers }
  package var journal: Journal { parts.journal }

  package init(_ adapters: Adapters, timing: Timing = Timing(), features makeFeatures: (CoreParts) -> any FeatureSet) {
    let parts = CoreParts(adapters, timing: timing)
    let features = makeFeatures(parts)
    let (clock, users, readers, journal) = (parts.clock, parts.users, parts.readers, parts.journal)
    self.parts = parts

    // What the daemon knows.
    let screenLocks = ScreenLocks(users: users, exchanges: parts.exchanges)
    seat = SeatMonitor(screenLocks: screenLocks, readers: readers, clock: clock, timing: timing)
    callers = CallerIdentifier(accounts: parts.accounts, processes: adapters.processes)
    let locator = CallerLocator(processes: adapters.processes, sessions: adapters.sessions, seat: seat)
    let polkitQuestions = PolkitQuestions(locator: locator, seat: seat, readers: readers)
    let lockers = LockerSearch(processes: adapters.processes, seat: seat, users: users)
    let openScreen = OpenScreen(sessions: adapters.sessions, seat: seat, lockers: lockers, exchanges: parts.exchanges)
    parts.ports.userAtOpenScreen = openScreen.user
    let sources = FactSources(
      clock: clock, processes: adapters.processes, features: features, configuration: parts.configuration,
      accounts: parts.accounts, locator: locator, owners: parts.owners, users: users, prints: parts.prints, seat: seat,
      readers: readers, polkitQuestions: polkitQuestions, exchanges: parts.exchanges, pamFolders: adapters.pamFolders,
      lockers: lockers, ports: parts.ports,
      accountChecks: AccountChecks(checker: adapters.passcodes, readers: readers, clock: clock))

    // How it gathers proofs.
    let scanning = ScanContext(
      readers: readers, users: users, ports: parts.ports, usualFingers: adapters.lockouts, seat: seat,
      features: features, clock: clock,
      timing: timing, journal: journal, watchers: parts.watchers, screenLocks: screenLocks)
    let passwords = Passwords(
      checker: adapters.passcodes, users: users, ports: parts.ports, features: features, clock: clock, journal: journal)
    let codes = CodeChecker(store: adapters.codes, clock: clock, vaultWriters: parts.vaultWriters)
    let factors = FactorChecks(scanning: scanning, passwords: passwords, codes: codes, users: users, journal: journal)

    // The way through the daemon.
    let preflight = Preflight(
      configuration: parts.configuration, screenLocks: screenLocks, relayChecks: parts.relayChecks,
      keptPassword: features.keptPassword, readers: readers, usualFingers: adapters.lockouts, clock: clock,
      journal: journal)
    requests = RequestHandler(
      sources: sources, features: features,
      coreJobs: CoreJobs(parts: parts, features: features, passwords: passwords, screenLocks: screenLocks),
      exchanges: parts.exchanges,
      authorizer: Authorizer(
        factors: factors, polkitQuestions: polkitQuestions, users: users, vault: features.vault,
        exchanges: parts.exchanges),
      preflight: preflight, watchers: parts.watchers, journal: journal)
    Loop.spawn { await parts.prints.recordFirstSight(of: parts.owners.load(), accounts: parts.accounts) }
  }

  /// Ends every scan, and returns when the readers are closed and all has been written.
  package func shutDown() async {
    await readers.shutDown()
    await requests.features.shutDown()
  }
}
