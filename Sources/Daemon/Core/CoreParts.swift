import WhorlSystem

/// The parts of the core that features are built from. Only their `package` members are within a feature's reach.
@Daemon package struct CoreParts {
  package let adapters: Adapters
  package let timing: Timing
  package let configuration = Configuration()
  package let journal: Journal
  package let exchanges = OpenExchanges()
  package let accounts: AccountLookups
  package let owners: Owners
  package let readers: ReaderManager
  package let users: UserStates
  package let prints: Prints
  package let ports: ReaderPorts
  package let watchers: ScanWatchers
  package let relayChecks = RelayChecks()
  /// Runs each user's changes to the vault one at a time, so that one user keeps at most one thread busy.
  package let vaultWriters = Limiter()

  package var clock: any DaemonClock { adapters.clock }

  init(_ adapters: Adapters, timing: Timing) {
    self.adapters = adapters
    self.timing = timing
    journal = Journal(clock: adapters.clock, write: adapters.log)
    accounts = AccountLookups(adapters.accounts)
    owners = Owners(adapters.owners, accounts: accounts)
    readers = ReaderManager(
      clock: adapters.clock, timing: timing, configuration: configuration, sessions: adapters.sessions, journal: journal
    )
    users = UserStates(lockouts: Lockouts(adapters.lockouts), clock: adapters.clock, configuration: configuration)
    prints = Prints(adapters.prints, users: users, readers: readers)
    ports = ReaderPorts(
      adapters.ports, prints: adapters.prints, readers: readers, boot: adapters.clock.now.boot, journal: journal)
    watchers = ScanWatchers(exchanges: exchanges)
  }
}
