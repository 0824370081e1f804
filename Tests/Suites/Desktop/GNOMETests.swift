import Foundation
import Rig
import Testing
import WhorlSystem

/// GDM's login screen, in front of a session that is a single window.
struct GDMLoginScreen: Gate {
  let gdm: GDM
  var desktop: Desktop { gdm.desktop }

  init() throws {
    gdm = try GDM(session: "/usr/local/bin/session")
    try desktop.system.write("#!/bin/sh\nexec " + GDM.window, to: "/usr/local/bin/session", mode: 0o755)
  }

  var isOpen: Bool {
    get throws {
      guard try gdm.activeSession("Name") == "alice" else { return false }
      try gdm.look(at: "user")
      return try desktop.showsSession
    }
  }

  func close() throws {
    for window in try desktop.processes(named: "xclock") {
      // End the used greeter by hand. GDM does that when the console changes, but a container has no consoles.
      try desktop.system.must("loginctl terminate-user Debian-gdm; sleep 1; kill " + window)
    }
    try gdm.pickUser()
  }

  func askForFinger() throws { try waitForReader() }

  /// Picks the user again, since after three failures the greeter goes back to its list of users.
  func recoverFromMisses() throws {
    try desktop.wait(for: "the list of users") { try gdm.workers(of: "gdm-password").isEmpty }
    try gdm.pickUser()
  }
}

/// A whole GNOME session, which alice has logged in to by finger.
struct GNOMESession {
  let gdm: GDM
  var desktop: Desktop { gdm.desktop }

  init(_ daemon: Desktop.Daemon = .whorld, preparedBy script: String = "") throws {
    gdm = try GDM(session: "/usr/bin/gnome-session", daemon)
    try desktop.system.must(script)
    try gdm.pickUser()
    try desktop.reader.touch("alice")
    try gdm.look(at: "user")
    try desktop.wait(for: "GNOME Shell", within: 90) {
      try desktop.system.must("journalctl _UID=4001").contains("GNOME Shell started")
    }
    try start(GDM.window)
    try desktop.wait(for: "the session") {
      try desktop.input("key Escape sleep 0.5")
      return try desktop.showsSession
    }
  }

  /// Starts a program as the desktop does, through the user's service manager.
  func start(_ command: String) throws {
    try desktop.system.must("XDG_RUNTIME_DIR=/run/user/4001 systemd-run -q --user \(command)", as: "alice")
  }
}

struct GNOMELockScreen: Gate {
  let session: GNOMESession
  var desktop: Desktop { session.desktop }

  func close() throws {
    try desktop.system.must("loginctl lock-session \(try session.gdm.activeSession("Id"))")
    try desktop.wait(for: "the screen locking") { try !isOpen }
    try session.gdm.openPrompt(with: "Escape sleep 0.2 key Up")
  }

  func askForFinger() throws { try waitForReader() }
}

/// GNOME Shell's polkit dialog, for a pkexec command that makes a file if it is allowed.
struct GNOMEPolkitDialog: Gate {
  let session: GNOMESession
  var desktop: Desktop { session.desktop }

  var isOpen: Bool { Files.exists(desktop.system.outside("/run/allowed")) }

  func close() throws {
    try desktop.system.must("rm -f /run/allowed")
    try session.start("sh -c 'pkexec touch /run/allowed; true'")
    try desktop.wait(for: "the dialog") { try !desktop.processes(named: "polkit-agent-helper-1").isEmpty }
    sleep(2)
  }

  func askForFinger() throws { try waitForReader() }

  func askForFingerAgain() throws {
    try desktop.input("key Escape")
    try desktop.wait(for: "the dialog closing") { try desktop.processes(named: "pkexec").isEmpty }
    try close()
  }
}

@Suite(.needsDesktops) struct GNOMETests {
  @Test func `the login screen takes a finger or the password, through a lockout and a restart`() throws {
    try GDMLoginScreen().checkEverything()
  }

  @Test func `the lock screen takes a finger or the password, through a lockout and a restart`() throws {
    try GNOMELockScreen(session: GNOMESession()).checkEverything()
  }

  @Test func `polkit's dialog takes a finger or the password, through a lockout and a restart`() throws {
    try GNOMEPolkitDialog(session: GNOMESession()).checkEverything()
  }

  @Test func `a program's dialog has a heading, and takes a finger or the password`() throws {
    let session = try GNOMESession()
    let desktop = session.desktop
    // Record the session bus: pinentry-gnome3 has GNOME Shell draw the dialog, and sends it the texts over that bus.
    try session.start("sh -c 'exec busctl --user monitor --json=short >/tmp/bus'")
    for usesPassword in [false, true] {
      try desktop.system.must("rm -f /tmp/allowed")
      try session.start("sh -c 'whorl auth --reason \"open the diary\" && touch /tmp/allowed'")
      try desktop.wait(for: "the scan") { desktop.reader.isOpen }
      sleep(3)
      if usesPassword {
        try desktop.input("key Return sleep 3")
        try desktop.type("alice-secret")
      } else {
        try desktop.reader.touch("alice")
      }
      try desktop.wait(for: "the program going on") { Files.exists(desktop.system.outside("/tmp/allowed")) }
      try desktop.wait(for: "the dialog closing") { try desktop.showsSession && !desktop.reader.isOpen }
    }
    let prompts = try desktop.system.must("grep PerformPrompt /tmp/bus")
    #expect(prompts.contains(#""message":{"type":"s","data":"Authentication"}"#) && !prompts.contains(#""Message""#))
  }

  @Test func `the switch-user screen takes a finger, and the lock screen behind it stops waiting`() throws {
    let screen = GNOMELockScreen(session: try GNOMESession())
    let gdm = screen.session.gdm
    let desktop = screen.desktop
    try screen.close()
    try screen.askForFinger()
    try desktop.system.must(
      "busctl call org.gnome.DisplayManager /org/gnome/DisplayManager/LocalDisplayFactory "
        + "org.gnome.DisplayManager.LocalDisplayFactory CreateTransientDisplay")
    try gdm.look(at: "greeter")
    try desktop.wait(for: "the hidden lock screen's scan pausing") { !desktop.reader.isOpen }
    try desktop.system.must("systemctl restart whorld; sleep 3")
    #expect(!desktop.reader.isOpen)

    try gdm.pickUser()
    try desktop.miss()
    #expect(try gdm.activeSession("Class") == "greeter")
    try desktop.reader.touch("alice")
    try gdm.look(at: "user")
    try screen.waitUntilOpen()
    try desktop.wait(for: "the lock screen's scan ending") { try !desktop.logLines("unlocked some other way").isEmpty }
    #expect(!desktop.reader.isOpen)
    try screen.checkWrongFingerThenRight()
  }

  @Test func `control: the login and lock screens with fprintd`() throws {
    try GNOMELockScreen(session: GNOMESession(.fprintd)).checkWrongFingerThenRight()
  }
}
