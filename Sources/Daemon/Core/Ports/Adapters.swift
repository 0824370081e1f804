import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// All that the core needs from outside. whorld passes in the real ones, and WhorlTesting ones in memory.
package struct Adapters: Sendable {
  let clock: any DaemonClock
  let accounts: any AccountDirectory
  let processes: any ProcessTable
  let passcodes: any PasscodeChecker
  let prints: any PrintStore
  let lockouts: any LockoutStore
  let owners: any OwnerStore
  let vault: any Vault
  let keptPasswords: any KeptPasswordStore
  let keyEngine: any KeyEngine
  let log: @Daemon (LogEntry) -> Void
  package var arePasskeysOn: @Daemon () -> Bool = { false }
  package var sessions: (any SessionManager)?
  package var simulator: (any ReaderSimulator)?
  package var pamFolders = PAMFolders.none
  /// Whether the vault is on an encrypted disk.
  package var isStateEncrypted: @Daemon () async -> Bool = { false }

  package init(
    clock: any DaemonClock, accounts: any AccountDirectory, processes: any ProcessTable,
    passcodes: any PasscodeChecker, prints: any PrintStore, lockouts: any LockoutStore, owners: any OwnerStore,
    vault: any Vault, keptPasswords: any KeptPasswordStore, keyEngine: any KeyEngine,
    log: @escaping @Daemon (LogEntry) -> Void
  ) {
    self.clock = clock
    self.accounts = accounts
    self.processes = processes
    self.passcodes = passcodes
    self.prints = prints
    self.lockouts = lockouts
    self.owners = owners
    self.vault = vault
    self.keptPasswords = keptPasswords
    self.keyEngine = keyEngine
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
