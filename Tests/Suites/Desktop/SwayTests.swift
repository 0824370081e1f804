import Foundation
import Rig
import Testing

/// A locker under sway.
struct SwayLocker: Gate {
  enum Kind: String, CaseIterable {
    case swaylock, hyprlock, gtklock
    /// hyprlock with its own fingerprint support, which uses fprintd's D-Bus interface.
    case hyprlockOnBus

    var program: String { self == .hyprlockOnBus ? "hyprlock" : rawValue }

    var command: String {
      switch self {
      case .swaylock: "swaylock --color 000050"
      case .gtklock: "gtklock"
      case .hyprlock, .hyprlockOnBus: "hyprlock --config /etc/hyprlock.conf"
      }
    }
  }

  let desktop: Desktop
  let kind: Kind

  init(_ kind: Kind, _ daemon: Desktop.Daemon = .whorld) throws {
    self.kind = kind
    desktop = try Desktop(daemon)
    try desktop.system.write(
      "output * bg #\(Desktop.sessionColour) solid_color\nxwayland disable", to: "/etc/sway/config")
    let settings = """
      auth:fingerprint:enabled = \(kind == .hyprlockOnBus)
      animations:enabled = false
      background {
        color = rgb(0, 0, 80)
      }
      input-field {
        size = 300, 50
      }
      label {
        text = cmd[update:500] cat $XDG_RUNTIME_DIR/whorl/lock-screen
        position = 0, -80
      }
      """
    try desktop.system.write(settings, to: "/etc/hyprlock.conf")
    try desktop.startSession("sway", environment: ["WLR_BACKENDS=x11", "WLR_RENDERER=pixman"])
  }

  var lockers: [String] { get throws { try desktop.processes(named: kind.program) } }

  /// Runs a shell command in the session.
  func start(_ command: String) throws {
    let script = "/run/user/4001/command." + UUID().uuidString
    try desktop.system.write(command, to: script)
    try desktop.system.must("swaymsg -s /run/user/4001/sway-ipc.*.sock 'exec systemd-cat sh \(script)'", as: "alice")
  }

  func close() throws {
    // Wait for the last locker to exit, as idle daemons are commonly set up to start one only if none is running.
    try desktop.wait(for: "the last locker's exit", within: 5) { try lockers.isEmpty }
    try start(kind.command)
    try desktop.wait(for: "the screen locking") { try !isOpen }
    try desktop.input("mousemove 500 400 sleep 1")
  }

  func askForFinger() throws {
    guard kind == .hyprlockOnBus else { return try pressEnterForFinger() }
    // Send hyprlock a dummy signal. It can leave logind's first answer unread, and ask for no reader, until something
    // else comes over the bus.
    try desktop.wait(for: "the reader opening") {
      try desktop.system.run(
        "busctl emit --destination $(busctl list --no-legend | awk '$3 == \"hyprlock\" { print $1 }') / a.b Wake")
      return desktop.reader.isOpen
    }
  }

  /// Goes through PAM, because hyprlock stops using the bus for good once the daemon has gone.
  func askForFingerAgain() throws { try pressEnterForFinger() }

  func pressEnterForFinger() throws {
    try desktop.input("key Return")
    try waitForReader()
  }
}

@Suite(.needsDesktops) struct SwayTests {
  @Test(arguments: SwayLocker.Kind.allCases)
  func `the locker takes a finger or the password, through a lockout and a restart`(kind: SwayLocker.Kind) throws {
    try SwayLocker(kind).checkEverything()
  }

  @Test func `hyprlock does not stay behind in a scan after its screen has opened`() throws {
    let locker = try SwayLocker(.hyprlock)
    try locker.close()
    try locker.pressEnterForFinger()
    // Unlock with SIGUSR1, as hypridle does when logind asks it to unlock.
    try locker.desktop.system.must("loginctl unlock-sessions; kill -USR1 \(locker.lockers.joined(separator: " "))")
    try locker.waitUntilOpen()
    try locker.checkWrongFingerThenRight()
  }

  @Test func `control: hyprlock with fprintd`() throws {
    try SwayLocker(.hyprlockOnBus, .fprintd).checkWrongFingerThenRight()
  }
}
