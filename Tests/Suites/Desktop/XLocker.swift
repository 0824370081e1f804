import Foundation
import Rig

/// A locker on a bare X server, in front of a session that is a single window.
struct XLocker: Gate {
  let desktop: Desktop
  let program: String

  init(_ program: String, _ daemon: Desktop.Daemon = .whorld) throws {
    self.program = program
    desktop = try Desktop(daemon)
    let session = """
      #!/bin/sh
      mkfifo /run/user/4001/commands
      \(GDM.window) &
      while read -r script; do sh $script & done <>/run/user/4001/commands
      """
    try desktop.system.write(session, to: "/usr/local/bin/session", mode: 0o755)
    try desktop.startSession("/usr/local/bin/session", environment: [])
  }

  /// Runs a shell command in the session.
  func start(_ command: String) throws {
    let script = "/run/user/4001/command." + UUID().uuidString
    try desktop.system.write(command, to: script)
    try desktop.system.must("echo \(script) >/run/user/4001/commands", as: "alice")
  }

  func close() throws {
    try start(program)
    try desktop.wait(for: "the screen locking") { try !isOpen }
  }

  /// Presses Shift and waits, since xsecurelock starts its prompt at the first key and drops what is typed meanwhile.
  func wake() throws { try desktop.input("key Shift_L sleep 1") }

  func askForFinger() throws {
    try wake()
    try desktop.input("key Return")
    try waitForReader()
  }

  func enter(password: String) throws {
    try wake()
    try desktop.type(password)
  }
}
