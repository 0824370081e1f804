import WhorlCSystem
import WhorlClient
import WhorlStateFiles
import WhorlSystem
import WhorlWire

/// A whorld and a bus that live in a temporary folder, with a simulated reader and a made-up password. They run as the
/// caller, and know nothing of the real daemon's prints and secrets.
final class PrivateDaemon {
  static let password = "password"

  private let folder: String
  private var children: [Subprocess] = []

  init() throws { folder = try Files.makeTemporaryFolder() }

  var socket: String { folder + "/socket" }

  /// This process's environment, with the variables that lead a program here.
  var environment: [String] {
    let own = ["WHORL_SOCKET=" + socket, "DBUS_SYSTEM_BUS_ADDRESS=" + busAddress]
    return own
      + Subprocess.environment.filter { !$0.hasPrefix("WHORL_SOCKET=") && !$0.hasPrefix("DBUS_SYSTEM_BUS_ADDRESS=") }
  }

  /// Returns when a finger is enrolled and the vault is open.
  func start() throws {
    guard Subprocess.find("dbus-daemon") != nil else {
      throw Failure(tr("dbus-daemon is needed for the private bus. Install the package of that name."))
    }
    let busSettings = """
      <busconfig><listen>\(busAddress)</listen><policy context="default">
      <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>
      """
    try Files.write(Array(busSettings.utf8), to: folder + "/bus.conf", synced: false)
    let stack = "auth required pam_unix.so\naccount required pam_permit.so\n"
    try Files.write(Array(stack.utf8), to: folder + "/pam/" + passcodeService, synced: false)
    checkPasswords(on: try Descriptor(listeningAt: folder + "/passcode", mode: 0o600))

    try launch(["dbus-daemon", "--nofork", "--config-file", folder + "/bus.conf"], until: folder + "/bus")
    let paths = ["socket", "config", "prints", "state"].flatMap { ["--" + $0, folder + "/" + $0] }
    let flags = ["--simulator", "--ignore-presence", "--simulate-account", "--tpm", "none"]
    try launch(
      [Self.daemonPath, "--pam-dir", folder + "/pam", "--passcode-socket", folder + "/passcode"] + paths + flags,
      until: socket)

    let client = try DaemonClient(Channel(toDaemonAt: socket, as: Origin()))
    try client.run(Request(.simulate(.enrol, nil)))
    try client.run(Request(.openVault), ask: { _ in SecretBytes(Self.password.utf8) })
  }

  func stop() {
    for child in children.reversed() {
      child.signal(SIGTERM)
      child.wait()
    }
    KernelKeyring.removeAllKeys(in: VaultLayout(state: folder + "/state"))
    try? Files.removeTree(folder)
  }

  private var busAddress: String { "unix:path=" + (folder + "/bus").utf8.percentEncoded(keeping: "-_/.") }

  /// Beside this program in a build folder, and otherwise where it is installed.
  private static var daemonPath: String {
    let beside = executablePath.parentFolder + "/whorld"
    return Files.exists(beside) ? beside : executablePath.parentFolder.parentFolder + "/libexec/whorld"
  }

  /// Starts a server, and waits for its socket. It is kept from the terminal's Ctrl-C, and ends if this process is killed.
  private func launch(_ command: [String], until socket: String) throws {
    let log = try Descriptor(open: folder + "/log", O_WRONLY | O_CREAT | O_APPEND, mode: 0o600)
    let child = try Subprocess(
      ["setsid", "setpriv", "--pdeathsig", "TERM"] + command, environment: environment,
      descriptors: [1: log.number, 2: log.number])
    children.append(child)
    let held = HeldProcess(child.pid)
    let deadline = Deadline(in: 20_000)
    while (try? Descriptor(connectingTo: socket)) == nil {
      guard held?.ends(within: 5) == false, !deadline.hasPassed else {
        let said = (Files.text(folder + "/log") ?? "").trimmed.printable()
        throw Failure(tr("%1 has not started: %2", command.first ?? "", said))
      }
    }
  }

  /// Stands in for whorl-passcode, so that no real password is asked for.
  private func checkPasswords(on listener: Descriptor) {
    startThread {
      while !waitForInput(on: [listener.number], until: nil).isEmpty {
        guard let number = try? Errno.check({ whorl_accept(listener.number) }) else { continue }
        startThread { try? Self.answerCheck(on: Channel(Descriptor(owning: number))) }
      }
    }
  }

  private static func answerCheck(on daemon: Channel) throws(Refusal) {
    if case .user? = try daemon.receive(until: nil) as HelperMessage? {
      daemon.send(HelperMessage.question(Question(.hidden, "Password: ")))
      guard case .secret(let answer)? = try daemon.receive(until: nil) as HelperMessage?,
        answer.elementsEqual(password.utf8)
      else { return daemon.send(HelperMessage.refused(Refusal(.wrongPassword))) }
    }
    daemon.send(HelperMessage.done)
  }
}
