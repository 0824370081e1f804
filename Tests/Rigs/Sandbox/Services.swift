import Foundation
import WhorlSystem
import WhorlWire

extension Sandbox {
  /// Starts a system bus, and returns the address by which this process reaches it.
  @discardableResult package func startBus() throws -> String {
    // Let root own any name, since the mocks run as root. The activation files are deleted below, so that the bus
    // starts no service unless a test puts its file back.
    let policy = "<policy user='root'><allow own='*'/><allow send_destination='*'/></policy>"
    try write("<busconfig>\(policy)</busconfig>", to: "/etc/dbus-1/system.d/mocks.conf")
    try start(
      "rm -f /usr/share/dbus-1/system-services/*; mkdir -p /run/dbus && exec dbus-daemon --system --nofork --nopidfile --nosyslog --print-address"
    ).expect("unix:")
    return "unix:path=" + outside("/run/dbus/system_bus_socket")
  }

  /// Returns a sandbox with a bus and the real polkitd. The action `test.open`, and changing fingers, require the
  /// user's own authentication.
  package static func withPolkit(stage: String? = Sandbox.stage) throws -> Sandbox {
    let sandbox = try Sandbox(stage: stage)
    let action =
      "<action id='test.open'><message>Open</message><defaults><allow_any>auth_self</allow_any></defaults></action>"
    try sandbox.write(
      "<?xml version='1.0'?><policyconfig>\(action)</policyconfig>", to: "/usr/share/polkit-1/actions/test.policy")
    // Without logind no session is active, so the defaults for active sessions are given here.
    let rule = """
      polkit.addRule(function (action) {
        if (action.id == "net.reactivated.fprint.device.verify") return polkit.Result.YES;
        if (action.id == "net.reactivated.fprint.device.enroll") return polkit.Result.AUTH_SELF;
      });
      """
    try sandbox.write(rule, to: "/etc/polkit-1/rules.d/00-test.rules")
    try sandbox.startBus()
    try sandbox.start(
      "mkdir -p /run/systemd/seats /run/systemd/sessions /run/systemd/users /run/systemd/machines; exec /usr/lib/polkit-1/polkitd"
    ).expect("Acquired the name")
    return sandbox
  }

  /// In a booted system, gives whorld and fprintd a virtual reader. The rest of each systemd unit, including its
  /// sandboxing, is as shipped.
  package func addVirtualReader(whorldFlags: String = "") throws -> VirtualReader {
    let socket = "/run/reader/socket"
    let reader = "[Service]\nEnvironment=FP_VIRTUAL_DEVICE=\(socket)\nRuntimeDirectory=reader\n"
    let command = "/usr/libexec/whorld --passcode-socket /run/whorl/passcode --allow-virtual-readers \(whorldFlags)"
    try write(reader + "ExecStart=\nExecStart=" + command, to: "/run/systemd/system/whorld.service.d/test.conf")
    try write(reader, to: "/run/systemd/system/fprintd.service.d/test.conf")
    return VirtualReader(.verifying, at: outside(socket))
  }

  /// Puts a package under test into the sandbox. `variable` is the one that names it.
  package func copyPackage(from variable: String = "WHORL_TEST_PACKAGE", to path: String = "/root/whorl.deb") throws {
    guard let package = try Files.read(environmentValue(variable) ?? "", limit: 1 << 27) else {
      throw RigError(variable + " does not name a package")
    }
    try write(package, to: path)
  }

  package func startDisplay() throws {
    try start("mount -t tmpfs tmpfs /tmp && exec Xvfb :7 -ac -screen 0 800x600x24 -displayfd 1").expect("7")
  }

  /// Gives the keyboard to pinentry, on the display of `startDisplay`.
  package func focusDialog() throws {
    let focus = "DISPLAY=:7 xdotool search --sync --onlyvisible --name Authentication windowfocus --sync sleep 0.3"
    // Retry, because xdotool's search fails if a window closes while it runs, as the previous dialog's may.
    try eventually("the dialog having the focus") { try run(focus).status == 0 }
  }

  package func typeIntoDialog(_ text: String) throws {
    try focusDialog()
    try must("DISPLAY=:7 xdotool type --args 1 \(text) key Return")
  }

  /// Enrols a finger as root, with five touches.
  package func enroll(_ user: String, _ finger: String, with name: String, at reader: VirtualReader) throws {
    let enrolment = try start("whorl enroll \(finger) --user \(user)").expect("reader")
    for stage in 1...5 {
      try reader.touch(name)
      try enrolment.expect("\(stage)/5")
      // Pause, since the image reader looks for the next finger only once it has seen this one lift.
      if reader.kind == .image { usleep(50_000) }
    }
    try enrolment.expect("Enrolled").finish()
  }
}
