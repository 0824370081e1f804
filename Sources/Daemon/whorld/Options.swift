import WhorlHelpers
import WhorlReaders
import WhorlSystem
import WhorlWire

/// whorld's command line.
struct Options: Sendable {
  let socket: String
  let config: String
  let prints: String
  let state: String
  let pamFolder: String?
  let passcodeRoute: HelperRoute
  private let chosenTPM: String?
  let simulates: Bool
  let allowsVirtualReaders: Bool
  let ignoresPresence: Bool
  let simulatesAccount: Bool

  static let known = [
    "socket=", "config=", "prints=", "state=", "pam-dir=", "passcode-socket=", "tpm=", "simulator",
    "allow-virtual-readers",
    "ignore-presence", "simulate-account", "help", "version",
  ]

  static var help: String {
    let rows = [
      ("--socket PATH", tr("where clients connect (/run/whorl/socket)")),
      ("--config FILE", tr("the settings (/etc/whorl.conf); SIGHUP reads them again")),
      ("--prints DIR", tr("the prints, in fprintd's layout (/var/lib/fprint)")),
      ("--state DIR", tr("miss counts and secrets (/var/lib/whorl)")),
      ("--pam-dir DIR", tr("where the PAM service whorl-passcode is (the system's)")),
      ("--passcode-socket PATH", tr("have systemd start the password check, through this socket")),
      ("--tpm TCTI|none", tr("the TPM for keys and secrets (device:/dev/tpmrm0, if it exists)")),
      ("--simulator", tr("use a simulated reader, driven by whorl sim")),
      ("--ignore-presence", tr("with --simulator: serve remote and background callers too")),
      ("--simulate-account", tr("with --simulator: know only the daemon's own user, as one who has a password")),
      ("--allow-virtual-readers", tr("leave libfprint's test variables alone")),
    ]
    return tr("Usage: whorld [OPTION]…") + "\n" + tr("Drives the fingerprint reader and decides who gets in.") + "\n\n"
      + table(rows)
  }

  init(_ arguments: Arguments) throws(UsageError) {
    if let extra = arguments.operands.first { throw UsageError(tr("Unexpected argument “%1”.", extra)) }
    socket = arguments["socket"] ?? Channel.defaultPath
    config = arguments["config"] ?? "/etc/whorl.conf"
    prints = arguments["prints"] ?? "/var/lib/fprint"
    state = arguments["state"] ?? "/var/lib/whorl"
    pamFolder = arguments["pam-dir"]
    let helper = [executablePath.parentFolder + "/" + passcodeService] + (pamFolder.map { ["--pam-dir", $0] } ?? [])
    passcodeRoute = arguments["passcode-socket"].map(HelperRoute.socket) ?? .spawn(helper)
    chosenTPM = arguments["tpm"]
    simulates = arguments.has("simulator")
    allowsVirtualReaders = arguments.has("allow-virtual-readers")
    ignoresPresence = arguments.has("ignore-presence")
    if ignoresPresence, !simulates { throw UsageError(tr("--ignore-presence needs --simulator.")) }
    simulatesAccount = arguments.has("simulate-account")
    if simulatesAccount, !simulates { throw UsageError(tr("--simulate-account needs --simulator.")) }
  }

  var tpm: String? {
    chosenTPM == "none" ? nil : chosenTPM ?? (Files.exists("/dev/tpmrm0") ? "device:/dev/tpmrm0" : nil)
  }

  /// The shipped unit of whorl-reader allows no virtual readers, so for those whorld starts the helper by itself.
  var readerRoute: HelperRoute {
    let program = executablePath.parentFolder + "/whorl-reader"
    guard simulates || allowsVirtualReaders else { return systemdSocket(named: "reader") ?? .spawn([program]) }
    let inherited = Subprocess.environment.filter { allowsVirtualReaders || !$0.hasPrefix("FP_") }
    let simulator = simulates ? TouchSimulator.environment(socket: simulatorSocket) : []
    return .spawn([program, "--allow-virtual-readers"], environment: simulator + inherited)
  }

  var inspectorRoute: HelperRoute {
    systemdSocket(named: "inspect") ?? .spawn([executablePath.parentFolder + "/whorl-inspect"])
  }

  /// systemd listens for a helper beside the daemon's own socket, for as long as that helper's socket unit is active.
  private func systemdSocket(named name: String) -> HelperRoute? {
    let path = socket.parentFolder + "/" + name
    return Files.exists(path) ? .socket(path) : nil
  }

  /// The simulated reader's socket. Only the daemon's user can enter its folder, because whoever reaches the socket can
  /// simulate any finger.
  var simulatorSocket: String { socket + ".sim/reader" }
}
