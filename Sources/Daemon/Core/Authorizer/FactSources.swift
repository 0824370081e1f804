import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Where facts come from.
@Daemon struct FactSources {
  let clock: any DaemonClock
  let processes: any ProcessTable
  let features: any FeatureSet
  let configuration: Configuration
  let accounts: AccountLookups
  let locator: CallerLocator
  let owners: Owners
  let users: UserStates
  let prints: Prints
  let seat: SeatMonitor
  let readers: ReaderManager
  let polkitQuestions: PolkitQuestions
  let exchanges: OpenExchanges
  let pamFolders: PAMFolders
  let lockers: LockerSearch
  let ports: ReaderPorts
  let accountChecks: AccountChecks
}
