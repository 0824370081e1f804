import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// All that the core needs from outside. whorld passes in the real ones, and WhorlTesting ones in memory.
package struct Adapters: Sendable {
  let clock: any DaemonClock
  package let accounts: any AccountDirectory
  package let processes: any ProcessTable
  package let passcodes: any PasscodeChecker
  let prints: any PrintStore
  let lockouts: any LockoutStore
  let owners: any OwnerStore
  let ports: any PortTrustStore
  let codes: any CodeStore
  let log: @Daemon (LogEntry) -> Void
  package var sessions: (any SessionManager)?
  package var pamFolders = PAMFolders.none

  package init(
    clock: any DaemonClock, accounts: any AccountDirectory, processes: any ProcessTable,
    passcodes: any PasscodeChecker, prints: any PrintStore, lockouts: any LockoutStore, owners: any OwnerStore,
    ports: any PortTrustStore, codes: any CodeStore, log: @escaping @Daemon (LogEntry) -> Void
  ) {
    self.clock = clock
    self.accounts = accounts
    self.processes = processes
    self.passcodes = passcodes
    self.prints = prints
    self.lockouts = lockouts
    self.owners = owners
    self.ports = ports
    self.codes = codes
    self.log = log
  }
}

package struct LogEntry: Sendable {
  /// The values are syslog's.
  package enum Level: Int, Sendable { case error = 3, warning, notice, info }

  package let level: Level
  package let message: String
  /// For the journal.
  package let fields: [String: String]

  package init(_ level: Level, _ message: String, fields: [String: String] = [:]) {
    self.level = level
    self.message = message.printable(limit: 2000)
    self.fields = fields.mapValues { $0.printable() }
  }
}
