import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The files and the tools that `whorl enable` and `whorl disable` share.
struct Switch {
  /// The D-Bus activation file that starts whorld for fprintd's name. The bus looks here before /usr/share, where
  /// fprintd's file of the same name is.
  static let activationFile = "/usr/local/share/dbus-1/system-services/net.reactivated.Fprint.service"
  static let activation = Array(
    "[D-BUS Service]\nName=net.reactivated.Fprint\nExec=/bin/false\nUser=root\nSystemdService=whorld.service\n".utf8)
  static let units = ["whorld.socket", "whorld.service"]
  static let relayUnits = ["whorl-relay.socket", "whorl-relay.service"]
  /// A unit of each user's own service manager.
  static let agentUnit = "whorl-agent.service"

  private static let vendorsActivationFile = "/usr/share/dbus-1/system-services/net.reactivated.Fprint.service"

  static var hasFprintd: Bool { Files.exists(vendorsActivationFile) }

  static var hasOpenFprintd: Bool {
    Files.text(vendorsActivationFile)?.lines.value(of: "SystemdService")?.trimmed == "open-fprintd.service"
  }

  let call: Invocation

  /// systemctl's flag to act at once, if systemd is running.
  static var now: [String] { Files.exists("/run/systemd/system") ? ["--now"] : [] }
  var now: [String] { Self.now }

  /// The folders above `activationFile` that `whorl enable` may have to make, innermost first.
  static var activationFolders: [String] {
    Array(sequence(first: activationFile.parentFolder, next: \.parentFolder).prefix(3))
  }

  func agree(to plan: [String], warnings: [String]) throws {
    for line in [tr("This will:")] + plan.map({ "  - " + $0 }) + warnings { printError(line) }
    try call.confirm(tr("Go ahead?"))
  }

  /// Runs a systemctl command for each user who is logged in. Failures are ignored, since that user's service manager
  /// catches up at the next login.
  func tellUsers(_ command: [String]) {
    guard !now.isEmpty else { return }
    for uid in (try? Files.list("/run/user")) ?? [] where Files.exists("/run/user/\(uid)/bus") {
      _ = Subprocess.run(["timeout", "10", "systemctl", "--user", "--machine", uid + "@.host"] + command)
    }
  }

  func reloadBus() { if !now.isEmpty { _ = Subprocess.run(["systemctl", "reload", "dbus.service"]) } }

  /// Runs a command and returns its output, or throws if it fails. `command` may begin with environment variables, as `NAME=value`.
  @discardableResult static func run(_ command: [String]) throws -> String {
    // The files that these commands make must be readable by everybody, whatever the caller's umask.
    umask(0o022)
    let (status, output) = Subprocess.run(["env", "DEBIAN_FRONTEND=noninteractive"] + command)
    guard status == 0 else { throw Failure(tr("“%1” failed: %2", command.joined(separator: " "), output.trimmed)) }
    return output
  }
}
