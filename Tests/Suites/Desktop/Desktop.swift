import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

extension Trait where Self == ConditionTrait {
  static var needsDesktops: Self {
    .enabled(if: environmentValue("WHORL_TEST_DESKTOPS") != nil, "needs the system that make test-desktops builds")
  }
}

/// Debian 13 in a container, with a virtual reader on which alice has a finger, and X servers with no display.
final class Desktop {
  enum Daemon: String { case whorld, fprintd }

  /// Sessions are painted in this colour, which no lock screen shows. A broken lock screen is black.
  static let sessionColour = "00FF00"

  let system: Sandbox
  let reader: VirtualReader
  let daemon: Daemon
  /// The X display that the test types into and looks at.
  var display = ":1"

  init(_ daemon: Daemon = .whorld) throws {
    self.daemon = daemon
    system = try Sandbox(booting: environmentValue("WHORL_TEST_DESKTOPS") ?? "")
    reader = try system.addVirtualReader()
    try system.must(
      """
      set -e; useradd -m -s /bin/bash -G sudo -u 4001 alice; echo alice:alice-secret | chpasswd
      systemctl daemon-reload; systemd-run -q Xvfb :1 -ac -noreset -screen 0 1024x768x24
      """)
    switch daemon {
    case .whorld:
      try system.copyPackage()
      try system.must("dpkg -i /root/whorl.deb && whorl enable --yes", within: 120)
      try system.enroll("alice", "right-index-finger", with: "alice", at: reader)
    case .fprintd:
      let enrolment = try system.start("fprintd-enroll alice")
      for _ in 0..<5 { try reader.touch("alice") }
      try enrolment.expect("enroll-completed").finish()
    }
  }

  /// Starts a program as alice's session at the seat.
  func startSession(_ command: String, environment: [String]) throws {
    let variables = ["XDG_SEAT=seat0", "XDG_SESSION_TYPE=wayland", "DISPLAY=" + display] + environment
    let options = variables.map { "-E '\($0)'" }.joined(separator: " ")
    try system.must("systemd-run -q --uid alice -p PAMName=login \(options) \(command)")
    try wait(for: "the session", within: 90) { try showsSession }
  }

  /// Runs xdotool's commands.
  func input(_ commands: String) throws { try system.must("DISPLAY=\(display) xdotool \(commands)") }

  func type(_ line: String) throws {
    try input("type --delay 30 '\(line)'")
    try input("key Return")
  }

  var showsSession: Bool {
    get throws {
      try system.run("DISPLAY=\(display) import -window root -crop 1x1+800+650 -depth 8 txt:-").output.contains(
        "#" + Self.sessionColour)
    }
  }

  /// The ids of the live processes of that name.
  func processes(named name: String) throws -> [String] {
    try system.run("pgrep -x -r D,R,S,T '\(name.prefix(15))'").output.words
  }

  var missesLeft: Int? {
    get throws {
      let status = try JSONSerialization.jsonObject(with: Data(system.must("whorl status --json --user alice").utf8))
      return (status as? [String: Any])?["missesLeft"] as? Int
    }
  }

  /// True if logind's LockedHint is set for alice's session.
  var hasLockedHint: Bool {
    get throws {
      try system.must("loginctl show-session -P LockedHint $(loginctl show-user -P Display alice)").trimmed == "yes"
    }
  }

  /// Touches with a stranger's finger, and returns once the daemon has counted it.
  func miss() throws {
    guard daemon == .whorld else { return try reader.touch("stranger") }
    let before = try missesLeft
    try reader.touch("stranger")
    try wait(for: "the miss being counted") { try missesLeft != before }
  }

  func configure(_ settings: String) throws {
    try system.write(settings, to: "/etc/whorl.conf")
    try system.must("systemctl reload whorld")
  }

  /// The lines of the system's journal that hold the text.
  func logLines(_ text: String) throws -> [String] {
    try system.must("journalctl --sync; journalctl -o cat").lines.filter { $0.contains(text) }
  }

  /// Waits until `condition` holds. On failure it saves a screenshot, and adds the end of the journal to the error.
  func wait(for what: String, within seconds: Int = 30, until condition: () throws -> Bool) throws {
    do {
      try eventually(what, within: seconds) {
        let holds = try condition()
        if !holds { usleep(100_000) }
        return holds
      }
    } catch {
      throw RigError("\(error)\nThe screen: \(try saveScreenshot())\n" + (try system.must("journalctl -n 40 -o short")))
    }
  }

  @discardableResult func saveScreenshot() throws -> String {
    let path = checkout + "/.build/container/screen-\(Int(Date().timeIntervalSince1970)).png"
    try system.run("DISPLAY=\(display) import -window root /root/screen.png")
    try Files.write(system.read("/root/screen.png") ?? [], to: path)
    return path
  }
}
