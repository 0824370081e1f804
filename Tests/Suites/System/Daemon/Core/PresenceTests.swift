import Foundation
import Rig
import Testing

@Suite(.sandboxed) struct PresenceTests {
  private let laptop: Laptop
  private let logind: MockLogind

  init() throws {
    let sandbox = try Sandbox()
    logind = try MockLogind(on: sandbox.startBus())
    laptop = try Laptop(.verifying, in: sandbox)
    try laptop.setStack("auth required pam_whorl.so", of: "kde-fingerprint")
    try laptop.setStack("@include common-auth", of: "swaylock")
  }

  /// Returns why a process of alice's would get no reader, or "none" if it would get one.
  private func obstacle(_ prefix: String = "", onTerminal: Bool = false) throws -> String {
    let output = try laptop.sandbox.start(prefix + " whorl status --json", as: "alice", onTerminal: onTerminal).finish()
      .output
    return output.contains("\"available\": true")
      ? "none" : output.components(separatedBy: "\"cause\": \"").last?.prefix { $0 != "\"" }.description ?? ""
  }

  @Test func `only someone at the active seat gets the reader`() throws {
    #expect(try obstacle() == "none")
    #expect(try obstacle("SSH_CONNECTION=x") == "remote")
    #expect(try obstacle("cp /bin/sh ~/sshd; ~/sshd -c '\"$@\"; exit' -") == "remote")
    #expect(try obstacle("timeout 20", onTerminal: true) == "background")
    try logind.change { $0.sessions[0].isRemote = true }
    #expect(try obstacle() == "remote")
    try logind.change {
      $0.sessions[0].isRemote = false
      $0.sessions[0].seat = "seat1"
    }
    #expect(try obstacle() == "notAtSeat")
    try logind.change {
      $0.sessions[0].seat = "seat0"
      $0.sessions[0].isActive = false
    }
    #expect(try obstacle() == "inactiveSession")
    try logind.change {
      $0.sessions[0].isActive = true
      $0.lidIsShut = true
    }
    #expect(try obstacle() == "lidShut")
    try logind.change {
      $0.lidIsShut = false
      $0.isFrozen = true
    }
    #expect(try obstacle() == "presenceUnknown" && laptop.pam("swaylock", "--answer ''").result() == "PAM_CONV_ERR")
  }

  @Test func `outside any login, the invoker must own the active session, unless it is a greeter`() throws {
    try logind.change { $0.callersSession = nil }
    #expect(try obstacle() == "none")
    try logind.change { $0.sessions = [.init(uid: 4002)] }
    #expect(try obstacle() == "notAtSeat")

    try laptop.setStack("auth required pam_whorl.so", of: "gdm-fingerprint")
    for flags in ["--seat seat1", "--rhost example.org"] {
      #expect(try laptop.pam("gdm-fingerprint", as: "root", flags).result() == "PAM_AUTHINFO_UNAVAIL")
    }
    let greeter = try laptop.pam("gdm-fingerprint", as: "root", "--seat seat0").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try greeter.result() == "PAM_SUCCESS")
  }

  @Test func `a logout that logind does not announce ends the presence of what is left running`() throws {
    try laptop.sandbox.write("STATE=active", to: "/run/systemd/sessions/0")
    #expect(try obstacle() == "none")
    try laptop.sandbox.write("STATE=closing", to: "/run/systemd/sessions/0")
    #expect(try obstacle() == "notAtSeat")
  }

  @Test func `a screen lock is not missed when the bus is overloaded`() throws {
    #expect(try obstacle() == "none")
    try logind.change {
      $0.overloads = 2
      $0.sessions[0].isLocked = true
    }
    try eventually("the lock being seen") {
      let obstacle = try obstacle()
      try #require(obstacle != "none")
      return obstacle == "screenLocked"
    }
  }

  @Test func `while logind is away nobody is present, and a lock screen's scan goes on when it is back`() throws {
    let locker = try laptop.pam("kde-fingerprint").expect("info: ")
    logind.leaveBus()
    try eventually("the reader closing") { !laptop.reader.isOpen }
    #expect(try obstacle() == "presenceUnknown")
    let restarted = try MockLogind(on: "unix:path=" + laptop.sandbox.outside("/run/dbus/system_bus_socket"))
    try withExtendedLifetime(restarted) {
      try laptop.reader.touch("alice")
      #expect(try locker.result() == "PAM_SUCCESS")
    }
  }

  @Test func `on a machine that runs logind, nobody is present while there is no bus`() throws {
    try laptop.sandbox.must("rm /run/dbus/system_bus_socket")
    try laptop.restart()
    #expect(try obstacle() == "none")
    try laptop.sandbox.must("mkdir -p /run/systemd/seats")
    #expect(try obstacle() == "presenceUnknown")
  }

  @Test func `sudo over SSH goes straight to the password`() throws {
    let sudo = try laptop.sandbox.start("SSH_CONNECTION=x sudo id", as: "alice", onTerminal: true).expect(
      "password for alice")
    try laptop.daemon.expect("A remote login")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains("reader"))
  }

  @Test func `a locker that starts under a shut lid opens with a touch after sleep`() throws {
    try logind.change {
      $0.lidIsShut = true
      $0.sessions[0].isLocked = true
    }
    let locker = try laptop.pam("kde-fingerprint")
    try laptop.daemon.expect("The lid is shut")
    try logind.sleep()
    try logind.wake()
    #expect(!laptop.reader.isOpen && locker.output.isEmpty)
    try logind.change { $0.lidIsShut = false }
    try locker.expect("info: ")

    // Sleep again, this time in the middle of a scan, and with a reader that fails as it wakes.
    try logind.sleep()
    #expect(!laptop.reader.isOpen)
    try logind.wake()
    try laptop.reader.send("ERROR 5")
    try laptop.daemon.expect("The fingerprint reader failed")
    try eventually("the touch being taken") {
      laptop.reader.sendIfOpen("SCAN alice")
      return locker.status != nil
    }
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test func `in ask-first a shut lid ends the round at once, and Enter works when it is open`() throws {
    try logind.change { $0.lidIsShut = true }
    #expect(try laptop.pam("swaylock", "--answer ''").result() == "PAM_CONV_ERR")
    let locker = try laptop.pam("swaylock").expect("prompt: ")
    try logind.change { $0.lidIsShut = false }
    locker.type("\n")
    try locker.expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test(arguments: [true, false]) func `sudo gives the reader up to a locked screen and to sleep, until Enter`(
    bySleep: Bool
  ) throws {
    let sudo = try laptop.sudo().expect(invitation)
    if bySleep { try logind.sleep() } else { try logind.change { $0.sessions[0].isLocked = true } }
    try sudo.expect("press Enter")
    if bySleep { try logind.wake() } else { #expect(try obstacle() == "screenLocked") }
    try logind.change { $0.sessions[0].isLocked = false }
    #expect(try obstacle() == "none" && !laptop.reader.isOpen)
    sudo.type("\n")
    try sudo.expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: [("GetSessionByPID", "presenceUnknown"), ("GetHomeByName", "homeClosed")])
  func `an unexpected error from logind or homed does not pass for presence`(method: String, cause: String) throws {
    try logind.playHomed()
    try logind.change { $0.failingMethod = method }
    #expect(try obstacle() == cause)
  }

  @Test func `while an encrypted home is closed the password is due`() throws {
    try logind.playHomed()
    try logind.change { $0.home = "locked" }
    #expect(try obstacle() == "homeClosed")
    try logind.change { $0.home = "active" }
    #expect(try obstacle() == "none")

    let locker = try laptop.pam("kde-fingerprint").expect("info: ")
    try logind.sleep()
    try logind.change { $0.home = "locked" }
    try logind.wake()
    #expect(try locker.result() == "PAM_MAXTRIES")
  }
}
