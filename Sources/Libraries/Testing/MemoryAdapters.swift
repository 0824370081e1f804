import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// One user, whose password and clock a test controls.
@Daemon package final class MemoryMachine: DaemonClock, AccountDirectory, ProcessTable, PasscodeChecker {
  package static let user = "tester"
  package var password: String?
  package var clockOffset = Duration.zero
  package var boot = "first"
  package var realUID: UInt32? = geteuid()

  package init(password: String?) { self.password = password }

  package var now: Instant {
    Instant(
      boot: boot, sinceBoot: timeSinceBoot() + clockOffset, wall: Int64(time(nil)) + clockOffset.components.seconds)
  }

  /// A test that moves the clock on is like a machine that has slept.
  package var timeAwake: Duration { timeSinceBoot(on: CLOCK_MONOTONIC) }

  package func account(named name: String) -> Account? { name == Self.user ? account(uid: geteuid()) : nil }
  package func account(uid: UInt32) -> Account? { Account(name: Self.user, uid: uid, hasPassword: password != nil) }
  package func passwordHash(of name: String) -> SecretBytes? { password.map { SecretBytes($0.utf8) } }
  package func password(_ password: SecretBytes, matches hash: SecretBytes) -> Bool { password.elementsEqual(hash) }

  package var daemonUID: UInt32 { geteuid() }
  package func watch(_ pid: Int32) -> () -> ProcessState? {
    var process = ProcessState(pid: pid)
    process.terminal = .pseudo
    return { process }
  }
  package func realUID(of pid: Int32) -> UInt32? { realUID }
  package func executable(of pid: Int32) -> Executable { Executable(pid: pid, path: executablePath) }
  package func isInstalledByRoot(_ executable: Executable) -> Bool { false }
  package func processes(named names: [String]) -> [NamedProcess] { [] }
  package func servesNetwork(anyOf pids: [Int32]) -> Bool { false }
  package func namesDisplay(inEnvironmentOf pid: Int32) -> Bool { false }
  package func pamModules(loadedBy pid: Int32) -> [String] { [] }

  package func objection(toAccount user: String) -> Refusal? { nil }

  package func check(_ user: String, conversation: Conversation) async throws(Refusal) {
    guard let answer = await conversation(Question(.hidden, tr("Password:"))) else { throw Refusal(.userCancel) }
    guard let password, answer.elementsEqual(password.utf8) else { throw Refusal(.wrongPassword) }
  }
}

@Daemon package final class MemoryStore: PrintStore, LockoutStore, OwnerStore {
  package var isFull = false
  private var files: [EnrolledFinger] = []
  private var token = randomBytes(16)
  private var lockouts: [String: Lockout] = [:]
  private var usual: [String: Finger] = [:]

  package init() {}

  package func fingersOfAllUsers() -> [EnrolledFinger] { files }
  package func fingers(of user: String) -> [EnrolledFinger] { files.filter { $0.user == user } }
  package func enrolmentToken(of user: String) -> [UInt8] { token }
  /// Nothing here is stored, so the print can stand for itself.
  package func digest(of print: Print) -> String { print.bytes.hexadecimal }

  package func save(_ print: Print, as finger: Finger, of user: String) throws(Refusal) {
    try proveWritable()
    let file = EnrolledFinger(user: user, readerID: print.readerID, finger: finger, content: .success(print))
    remove(file)
    files.append(file)
  }

  package func remove(_ file: EnrolledFinger) {
    files.removeAll { $0.user == file.user && $0.finger == file.finger && $0.readerID == file.readerID }
    token = randomBytes(16)
  }

  package func lockout(of user: String) -> Lockout { lockouts[user] ?? Lockout() }

  package func save(_ lockout: Lockout, of user: String) throws(Refusal) {
    try proveWritable()
    lockouts[user] = lockout
  }

  package func proveWritable() throws(Refusal) { if isFull { throw Refusal(.storageFailure, Errno(ENOSPC).text) } }
  package func usualFinger(of user: String) -> Finger? { usual[user] }
  package func setUsualFinger(_ finger: Finger, of user: String) { usual[user] = finger }

  // The one account is never renamed or deleted, so nothing has to say whose the data is.
  package func record(of name: String) -> OwnerRecord? { nil }
  package func save(_ record: OwnerRecord, of name: String) {}
  package func hasData(_ name: String) -> Bool { false }
  package func names() -> [String] { [] }
  package func copyUnencryptedData(from old: String, to new: String) throws(Refusal) { throw Refusal(.unsupported) }
  package func removeAll(of name: String) throws(Refusal) { throw Refusal(.unsupported) }
}

/// Holds one user's items, unencrypted. Its one-time code is the key itself, so that tests need no authenticator app.
@Daemon package final class MemoryVault: Vault {
  private var items: [String: StoredItem] = [:]
  private var codes: CodeRecord?
  private var keptPassword: KeptPassword?

  package init() {}

  private func key(_ name: ItemName) -> String { name.identity.hexadecimal }

  package var keyKind: VaultKeyKind { .notCreated }
  package func unlock(creating: Bool) -> Bool { true }
  package func contains(_ name: ItemName, of user: String) -> Bool { items[key(name)] != nil }
  package func item(_ name: ItemName, of user: String) -> StoredItem? { items[key(name)] }
  package func save(_ item: StoredItem, of user: String) { items[key(item.info.name)] = item }
  package func save(_ items: [StoredItem], of user: String) { for item in items { save(item, of: user) } }
  package func hasVariants(of name: ItemName, user: String) -> Bool { true }
  package func remove(_ name: ItemName, of user: String) -> Bool { items.removeValue(forKey: key(name)) != nil }
  package func count(of user: String) -> Int { items.count }
  package func hasRoom(for newItems: Int, of user: String) -> Bool { items.count + newItems <= Limits.itemsPerUser }
  package func copyAll(from old: String, to new: String) throws(Refusal) { throw Refusal(.unsupported) }
  package func codeRecord(of user: String) -> CodeRecord? { codes }
  package func setCodeRecord(_ record: CodeRecord?, of user: String) { codes = record }
  package func keepsPassword(of user: String) -> Bool { keptPassword != nil }
  package func keptPassword(of user: String) -> KeptPassword? { keptPassword }
  package func save(_ kept: KeptPassword, of user: String) { keptPassword = kept }
  package func removeKeptPassword(of user: String) { keptPassword = nil }
  package func step(of code: SecretBytes, key: SecretBytes, at time: Int64) -> Int64? {
    code.elementsEqual(key) ? time / 30 : nil
  }

  package func page(after cursor: String, of user: String, holding content: PageContent) -> (
    items: [StoredItem], next: String?
  ) {
    var keys = items.keys.filter { $0 > cursor }
    if case .descriptions(let wanted?) = content {
      keys = keys.filter {
        items[$0]?.info.name.service == wanted.service && items[$0]?.info.name.account == wanted.account
      }
    }
    var page: [StoredItem] = []
    var size = 0
    for key in keys.sorted() {
      guard let item = items[key] else { continue }
      page.append(item)
      size += WholeItem(item.info, value: SecretBytes()).size
      if case .wholeItems = content { size += item.value?.count ?? 0 }
      if size > Limits.batchBytes { return (page, key) }
    }
    return (page, nil)
  }
}
