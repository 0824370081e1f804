import Foundation
import Rig
import Testing
import WhorlSystem

/// What the daemon knows of who is asking, and that one caller cannot disturb another.
@Suite(.sandboxed) struct CallerTests {
  @Test func `the journal and a displaced prompt name the executable, whatever the process calls itself`() throws {
    let laptop = try Laptop()
    try laptop.setStack("auth required pam_whorl.so mode=finger-only", of: "swaylock")
    let sudo = try laptop.sudo().expect(invitation)
    let impostor = try laptop.pam("swaylock", "--call-me gnome-shell")
    try sudo.expect("in use by /usr/local/bin/whorl-test-host.")
    try impostor.expect("info: ")
    try laptop.reader.touch("alice")
    try laptop.daemon.expect("finger: success user=alice program=/usr/local/bin/whorl-test-host pid=")
    try laptop.daemon.expect("service=swaylock operation=authenticate")
    #expect(!laptop.daemon.output.contains("gnome-shell"))
  }

  @Test func `a name makes a program a locker only if root has installed that file`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try Laptop(in: sandbox)
    try laptop.setStack("auth required pam_whorl.so mode=finger-only", of: "su")
    try logind.change { $0.sessions[0].isLocked = true }
    try sandbox.must("cp /usr/local/bin/whorl-test-host /usr/bin/hyprlock")
    try sandbox.must("cp /usr/local/bin/whorl-test-host ~/hyprlock", as: "alice")
    for impostor in ["~/hyprlock", "whorl-test-host --call-me hyprlock"] {
      #expect(try sandbox.start(impostor + " pam su alice", as: "alice").result() == "PAM_AUTHINFO_UNAVAIL")
      try laptop.daemon.expect("The screen is locked")
    }
    let locker = try sandbox.start("/usr/bin/hyprlock pam su alice", as: "alice").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")
  }

  @Test func `each verdict on a secret names the user, the program and the secret, as text`() throws {
    let laptop = try Laptop(nil)
    let name = "\"$(printf 'a\\nb')\""
    try laptop.sandbox.openVault()
    try laptop.sandbox.must("printf x | whorl secret set \(name)", as: "alice")
    let get = try laptop.terminal("whorl secret get \(name) && whorl secret delete \(name)")
    try laptop.sandbox.must("whorl sim match")
    try get.finish()
    for (action, operation) in [
      ("store secret", "store"), ("finger", "release"), ("release secret", "release"), ("delete secret", "delete"),
    ] {
      try laptop.daemon.expect(action + ": success user=alice program=/usr/bin/whorl pid=")
      try laptop.daemon.expect("operation='\(operation) secret whorl/a b'\n")
    }
  }

  @Test func `a directory server that stalls costs nobody else the finger`() throws {
    let laptop = try Laptop(.verifying)
    // Open nslcd's socket with nothing behind it that answers. The NSS module is the real one.
    try laptop.sandbox.write("passwd: files ldap\ngroup: files\nshadow: files", to: "/etc/nsswitch.conf")
    let server = try laptop.sandbox.start(
      "mkdir -p /run/nslcd; exec systemd-socket-activate -l /run/nslcd/socket sleep 600"
    ).expect("Listening")
    try laptop.restart()
    let lookups = try ["root", "bob"].map { try laptop.sandbox.start("whorl status --user carol", as: $0) }
    try server.expect("Communication attempt")
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot() && lookups.allSatisfy { $0.status == nil })
  }

  @Test func `one user's call to delete fingers leaves another user's polkit scan alone`() throws {
    let sandbox = try Sandbox()
    let address = try sandbox.startBus()
    let polkit = try MockPolkit(on: address)
    let laptop = try Laptop(in: sandbox)
    try laptop.setStack("auth required pam_whorl.so mode=finger-only", of: "polkit-1")
    polkit.change { $0.slow = ["enroll"] }
    for (deleter, result) in [("bob", "PAM_SUCCESS"), ("alice", "PAM_AUTHINFO_UNAVAIL")] {
      let helper = try laptop.pam("polkit-1").expect("info: ")
      let checks = polkit.slowChecks
      try sandbox.start(
        "busctl call net.reactivated.Fprint /net/reactivated/Fprint/Device/0 net.reactivated.Fprint.Device "
          + "DeleteEnrolledFingers s \(deleter)", as: deleter)
      try eventually("polkit being asked") { polkit.slowChecks > checks }
      laptop.reader.sendIfOpen("SCAN alice")
      #expect(try helper.result() == result)
    }
  }
}
