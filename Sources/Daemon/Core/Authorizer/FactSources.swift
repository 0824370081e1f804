import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Where facts come from.
@Daemon struct FactSources {
  let clock: any DaemonClock
  let processes: any ProcessTable
  let keeper: VaultKeeper
  let secrets: UserSecrets
  let hasSimulator: Bool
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
  let keptPasswords: KeptPasswords
  let keys: UserKeys
  let passkeys: UserPasskeys
  let pamFolders: PAMFolders
  let lockers: LockerSearch
  let accountChecks: AccountChecks
  let isStateEncrypted: @Daemon () async -> Bool
}
