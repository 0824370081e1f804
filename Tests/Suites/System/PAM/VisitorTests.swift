import Foundation
import Rig
import Testing
import WhorlSystem

/// The owner's touch goes to what the owner is looking at, and never to a server's visitor or to a prompt behind a locker.
@Suite(.sandboxed) struct VisitorTests {
  private let laptop: Laptop

  init() throws {
    laptop = try Laptop(.verifying)
    for service in ["login", "vnc", "su", "i3lock"] { try laptop.setStack("@include common-auth", of: service) }
  }

  @Test(arguments: ["login", "vnc", "su"]) func `a server does not take the reader from sudo`(service: String) throws {
    let sudo = try laptop.sudo().expect(invitation)
    #expect(try laptop.pam(service, "--answer ''").result() == "PAM_CONV_ERR")
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot() && !sudo.output.contains("in use"))
  }

  @Test func `a server that asked first loses the reader to sudo, and gets no part of its touch`() throws {
    let server = try laptop.pam("login", "--answer ''").expect("info: ")
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot() && server.result() == "PAM_CONV_ERR")
  }

  @Test(arguments: ["login", "vnc", "i3lock"], ["", "--in-helper"])
  func `a server that listens on the network gets no reader, and takes the password`(service: String, flag: String)
    throws
  {
    let visitor = try laptop.pam(service, "--listen \(flag) --answer ''")
    #expect(try visitor.result() == "PAM_CONV_ERR" && !visitor.output.contains("info: "))
    try laptop.daemon.expect("A remote login")
    #expect(try laptop.pam(service, "--listen \(flag) --answer alice-secret").result() == "PAM_SUCCESS")
  }

  @Test func `a locker that borrows login's service keeps the finger`() throws {
    let locker = try laptop.pam("login", "--answer ''").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test func `login gets no reader on a pseudo-terminal, nor its service with no terminal`() throws {
    try laptop.setStack("@include common-auth", "@include common-account", "@include common-session", of: "login")
    let login = try laptop.sandbox.start("exec login alice", onTerminal: true).expect("Password")
    try laptop.daemon.expect("Only someone logged in at this computer's own screen")
    login.type("alice-secret\n")
    try login.expect("$ ")
    #expect(!login.output.contains("reader"))
    #expect(try laptop.pam("login", as: "root", "--answer ''").result() == "PAM_CONV_ERR")
  }

  @Test(arguments: [false, true]) func `a forgotten sudo does not get the touch that is meant for a bare i3lock`(
    readerReportedFingerEarlier: Bool
  ) throws {
    try laptop.sandbox.startDisplay()
    let sudo = try laptop.sudo().expect(invitation)
    if readerReportedFingerEarlier {
      try laptop.reader.send("FINGER 1")
      usleep(500_000)
    }
    let locker = try laptop.sandbox.start("DISPLAY=:7 exec i3lock -n", as: "alice")
    try eventually("i3lock's grab") { try laptop.sandbox.processes().count { $0 == "i3lock" } == 2 }
    try laptop.reader.touch("alice")
    try sudo.expect("The reader is off")
    #expect(try laptop.sandbox.must("whorl status", as: "alice").contains("i3lock has locked the screen"))
    #expect(try laptop.pam("vnc", "--answer ''").result() == "PAM_CONV_ERR")

    try laptop.sandbox.must("DISPLAY=:7 xdotool type alice-secret; DISPLAY=:7 xdotool key Return")
    try locker.finish()
    try eventually("the end of i3lock") { try !laptop.sandbox.processes().contains("i3lock") }
    sudo.type("\n")
    try sudo.expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test func `neither a forgotten sudo nor an unknown program on the desktop gets a touch while both want one`() throws
  {
    let sudo = try laptop.sudo().expect(invitation)
    let start = { try laptop.sandbox.start("DISPLAY=:7 whorl-test-host pam vnc alice --answer ''", as: "alice") }
    #expect(try start().result() == "PAM_CONV_ERR")
    try sudo.expect("in use by /usr/local/bin/whorl-test-host")
    try eventually("the reader closing") { !laptop.reader.isOpen }
    #expect(try start().result() == "PAM_CONV_ERR")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())

    let locker = try start().expect("info: ")
    #expect(try laptop.pam("login", "--answer ''").result() == "PAM_CONV_ERR")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test func `a locker that its user has installed keeps the finger`() throws {
    let script = "cp /usr/local/bin/whorl-test-host ~/gtklock; exec ~/gtklock pam vnc alice --answer ''"
    let locker = try laptop.sandbox.start(script, as: "alice").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test(arguments: ["mate-screensaver", "xfce4-screensaver"])
  func `a screensaver's daemon is no lock, and its dialog is`(name: String) throws {
    for (program, obstacle) in [(name, nil), (name + "-dialog", "screenLocked")] {
      let process = try laptop.sandbox.start("cp /bin/sleep ~/\(program); exec ~/\(program) 60", as: "alice")
      _ = try process.process(named: String(name.prefix(15)))
      #expect(try laptop.obstacle() == obstacle)
    }
  }

  @Test func `another user's process with a locker's name takes nobody's finger away`() throws {
    _ = try laptop.sandbox.start("cp /bin/sleep ~/i3lock; exec ~/i3lock 60", as: "bob").process(named: "i3lock")
    #expect(try laptop.verify("alice") == 0)
  }
}
