import WhorlCore
import WhorlSystem
import WhorlWire

/// `whorl account`: what is stored for accounts that were renamed or deleted.
@Daemon struct StoredAccounts {
  /// The number of reports that fit in one message.
  private static let pageSize = 200

  let owners: Owners
  let accounts: AccountLookups
  let vault: any Vault
  let sensors: SensorContext
  private let oneAtATime = Limiter()

  init(vault: any Vault, sensors: SensorContext) {
    owners = sensors.core.owners
    accounts = sensors.core.accounts
    self.vault = vault
    self.sensors = sensors
  }

  private var store: any OwnerStore { owners.store }

  func perform(_ operation: AccountJob.Operation, under grant: borrowing Grant) async throws(Refusal) -> Reply {
    await oneAtATime.enter()
    defer { oneAtATime.leave() }
    // A name is used in a path only if it came from this listing, or is a valid user name.
    let names = try await store.names().filter(store.hasData)
    func requireData(under name: String) throws(Refusal) {
      guard names.contains(name) else { throw Refusal(.badRequest, tr("nothing is stored for “%1”", name)) }
    }

    switch operation {
    case .list(let cursor):
      let rest = names.drop { $0 <= cursor }
      var reports: [AccountReport] = []
      for name in rest.prefix(Self.pageSize) { reports.append(try await report(on: name)) }
      return .accounts(reports, next: rest.count > reports.count ? reports.last?.name : nil)
    case .move(let old, let new):
      try requireData(under: old)
      try await move(from: old, to: try validUserName(new))
      return .done
    case .delete(let name):
      try requireData(under: name)
      let files = try sensors.core.prints.store.fingers(of: name)
      let leftOnSensor = try await sensors.delete(files, under: grant)
      await vault.close(for: name)
      try await store.removeAll(of: name)
      return .deleted(leftOnSensor: leftOnSensor)
    }
  }

  private func report(on name: String) async throws(Refusal) -> AccountReport {
    var report = AccountReport()
    report.name = name
    report.fingers = try sensors.core.prints.store.fingers(of: name).count
    report.secrets = try await vault.secrets.count(of: name)
    for keys in [vault.keys, vault.passkeys] { report.keys += try await keys.count(of: name) }
    let record = store.record(of: name)
    switch record {
    case .deleted(let uid, _):
      report.uid = uid
      report.state = .deleted
    case .incoming, .copied: report.state = .unfinished
    case .owned, .damaged, nil:
      if case .owned(let uid) = record { report.uid = uid }
      let account = try await accounts.account(named: name)
      let isOwner = record == nil || report.uid == account?.uid
      report.state = account == nil ? .noAccount : isOwner ? .inUse : .otherAccount
    }
    return report
  }

  /// Everything is copied before anything is removed, so a move that is interrupted loses nothing, and can be run
  /// again.
  private func move(from old: String, to name: String) async throws(Refusal) {
    guard let account = try await accounts.account(named: name) else { throw Refusal(.unknownUser, name) }
    let new = try validUserName(account.name)
    defer { sensors.core.prints.noteChange(of: new) }
    switch store.record(of: old) {
    case .copied(to: new) where store.hasData(new): break
    case .copied(let target) where store.hasData(target): throw Self.unfinishedMove(from: old, to: target)
    case .incoming(let source) where store.hasData(source): throw Self.unfinishedMove(from: source, to: old)
    default:
      guard try await report(on: old).state != .inUse else {
        throw Refusal(.badRequest, tr("what is stored for “%1” is in use by that account", old))
      }
      guard old == new || !store.hasData(new) || store.record(of: new) == .incoming(from: old) else {
        throw Refusal(.badRequest, tr("“%1” has fingers or a vault of its own. See: whorl account --help", new))
      }
      // Close both vaults, so that the new owner has to know the vault's password to open it.
      await vault.close(for: old)
      await vault.close(for: new)
      guard old != new else { return try await owners.save(.owned(uid: account.uid), of: new) }
      try await copy(from: old, to: new)
    }
    try await owners.save(.owned(uid: account.uid), of: new)
    try await store.removeAll(of: old)
  }

  private func copy(from old: String, to new: String) async throws(Refusal) {
    try await owners.save(.incoming(from: old), of: new)
    try await store.copyData(from: old, to: new)
    try await owners.save(.copied(to: new), of: old)
  }

  private static func unfinishedMove(from old: String, to new: String) -> Refusal {
    Refusal(.badRequest, tr("the move from “%1” to “%2” has to be run again first", old, new))
  }
}
