import WhorlCSystem
import WhorlCore
import WhorlFeatures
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

  /// Ignores `clockOffset`, so that a test which moves the clock on looks like a machine that has slept.
  package var timeAwake: Duration { timeSinceBoot(on: CLOCK_MONOTONIC) }

  package func account(named name: String) -> Account? { name == Self.user ? account(uid: geteuid()) : nil }
  package func account(uid: UInt32) -> Account? { Account(name: Self.user, uid: uid, hasPassword: password != nil) }
  package func passwordHash(of name: String) -> SecretBytes? { password.map { SecretBytes($0.utf8) } }
  package func password(_ password: SecretBytes, matches hash: SecretBytes) -> Bool { password.elementsEqual(hash) }
  package func cost(ofGuessing hash: SecretBytes) -> Duration { .zero }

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
  package func wasStartedOverSSH(_ pid: Int32) -> Bool { false }
  package func flatpakID(of pid: Int32) -> String? { nil }
  package func hasThread(_ pid: Int32, olderThan startTime: Int) -> Bool { false }

  package func objection(toAccount user: String) -> Refusal? { nil }

  package func check(_ user: String, conversation: Conversation) async throws(Refusal) {
    guard let answer = await conversation(Question(.hidden, tr("Password:"))) else { throw Refusal(.userCancel) }
    guard let password, answer.elementsEqual(password.utf8) else { throw Refusal(.wrongPassword) }
  }
}

@Daemon package final class MemoryStore: PrintStore, LockoutStore, OwnerStore, PortTrustStore {
  package var isFull = false
  private var trust = PortTrust()
  private var files: [EnrolledFinger] = []
  private var token = randomBytes(16)
  private var lockouts: [String: Lockout] = [:]
  private var usual: [String: Finger] = [:]

  package init() {}

  package func portTrust() -> PortTrust? { trust }
  package func save(_ trust: PortTrust) { self.trust = trust }

  package func fingersOfAllUsers() -> [EnrolledFinger] { files }
  package func fingers(of user: String) -> [EnrolledFinger] { files.filter { $0.user == user } }
  package func enrolmentToken(of user: String) -> [UInt8] { token }
  /// The print's own bytes serve as its digest, since nothing here is written to disk.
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

  // These methods keep no record of who owns the data, because the one account is never renamed or deleted.
  package func record(of name: String) -> OwnerRecord? { nil }
  package func save(_ record: OwnerRecord, of name: String) {}
  package func hasData(_ name: String) -> Bool { false }
  package func names() -> [String] { [] }
  package func copyData(from old: String, to new: String) throws(Refusal) { throw Refusal(.unsupported) }
  package func removeAll(of name: String) throws(Refusal) { throw Refusal(.unsupported) }
}

@Daemon package final class MemoryRecords: UserRecordStore {
  package var isFull = false
  package var files: [String: [UInt8]] = [:]

  package init() {}

  package func read(of user: String) -> [UInt8]? { files[user] }

  package func update(of user: String, _ change: @escaping @Sendable ([UInt8]?) -> [UInt8]) throws(Refusal) {
    if isFull { throw Refusal(.storageFailure, Errno(ENOSPC).text) }
    files[user] = change(files[user])
  }
}
