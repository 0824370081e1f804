import WhorlSystem
import WhorlWire

/// The system's accounts. A lookup may go over the network.
@Daemon package protocol AccountDirectory: Sendable {
  func account(named name: String) async -> Account?
  func account(uid: UInt32) async -> Account?
  /// Nil if the account has no password, or its hash is kept where it cannot be read.
  func passwordHash(of name: String) async -> SecretBytes?
  /// Compares a password with a hash. It is never used to authenticate, only to find which of the answers that PAM has
  /// accepted is the password.
  func password(_ password: SecretBytes, matches hash: SecretBytes) async -> Bool
  /// The processor time that one guess at this hash takes.
  func cost(ofGuessing hash: SecretBytes) async -> Duration
}

/// The file that a process is running.
package struct Executable: Sendable {
  package let pid: Int32
  /// As the kernel gives it, or `?` if it does not.
  package let path: String

  package init(pid: Int32, path: String?) {
    self.pid = pid
    self.path = path ?? "?"
  }

  /// Without the " (deleted)" that the kernel adds after an upgrade.
  var fileName: String { String(decoding: path.lastPathComponent.utf8.prefix { $0 != 0x20 }, as: UTF8.self) }
}

/// A process that was found by its name.
package struct NamedProcess: Sendable {
  package let pid: Int32
  package let name: String
  package let realUID: UInt32?
  /// What loginctl calls its session, if it is in one.
  package let session: String?

  package init(pid: Int32, name: String, realUID: UInt32?, session: String?) {
    self.pid = pid
    self.name = name
    self.realUID = realUID
    self.session = session
  }
}

@Daemon package protocol ProcessTable: Sendable {
  /// The daemon's own user. It is root, except in a simulation.
  var daemonUID: UInt32 { get }
  /// Returns a function that gives the present state of that very process, even after its id has been reused.
  func watch(_ pid: Int32) -> () -> ProcessState?
  func realUID(of pid: Int32) -> UInt32?
  /// Throws if nothing can be found out about any process just now.
  func executable(of pid: Int32) async throws(Refusal) -> Executable
  /// Whether the process runs the very file that is at that path, and only root can change that file.
  func isInstalledByRoot(_ executable: Executable) async -> Bool
  /// The live processes that go by one of these names.
  func processes(named names: [String]) async -> [NamedProcess]
  /// Whether one of these processes listens on a TCP port, or serves a connection to one.
  func servesNetwork(anyOf pids: [Int32]) async -> Bool
  func namesDisplay(inEnvironmentOf pid: Int32) async -> Bool
  /// The file names of the PAM modules that the process has loaded.
  func pamModules(loadedBy pid: Int32) async -> [String]
  /// Whether the process's environment has SSH_CONNECTION, or cannot be asked about.
  func wasStartedOverSSH(_ pid: Int32) async -> Bool
  /// The id of the Flatpak that the process runs in. Nil only if it is certain to run in none.
  func flatpakID(of pid: Int32) async throws(Refusal) -> String?
  /// Whether the process has a thread, other than its first, that started before that time.
  func hasThread(_ pid: Int32, olderThan startTime: Int) -> Bool
}

extension ProcessTable {
  func state(of pid: Int32) -> ProcessState? { watch(pid)() }

  /// Watches the caller's own process, and never a later one that has its pid.
  package func watch(_ caller: Caller) -> () -> ProcessState? {
    let state = watch(caller.peer.pid)
    return caller.hasEnded ? { nil } : state
  }
}

/// logind and homed. Whoever provides this also keeps the `SeatMonitor` up to date.
@Daemon package protocol SessionManager: Sendable {
  /// The session that a process belongs to. On return the seat's state is current.
  func session(of pid: Int32) async throws(Refusal) -> String?
  func homeIsClosed(of user: String) async -> Bool
  /// Starts or stops polling the lid, which is needed only while a request waits. Older versions of logind announce no
  /// change of the lid.
  func setWatchingLid(_ watching: Bool)
}

/// fprintd's names for what a caller on the bus may do.
package enum PolkitAction: String, Sendable { case verify, enroll, setusername }

/// polkit, asked about one caller on the bus.
@Daemon package protocol PolkitAuthority: Sendable {
  /// Whether polkit allows the action. For `enroll`, an authorization that polkit has kept from an earlier question
  /// does not count, because a finger may have answered that one.
  func allows(_ action: PolkitAction) async throws(Refusal) -> Bool
}

/// Carries a message of the password stack to the user. Returns the answer, or nil to give up; notices need none.
package typealias Conversation = @Daemon (Question) async -> SecretBytes?

@Daemon package protocol PasscodeChecker: Sendable {
  /// Returns only if the stack accepts the user.
  func check(_ user: String, conversation: Conversation) async throws(Refusal)
  /// Why the system would refuse this user even the right password, or needs it to open their home. Asking changes
  /// nothing. A check that fails or times out also returns an objection.
  func objection(toAccount user: String) async -> Refusal?
}
