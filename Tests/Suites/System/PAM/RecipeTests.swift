import Foundation
import Rig
import Testing
import WhorlSystem

/// The stacks that wikis give for pam_fprintd. Each runs with that module on fprintd, and with pam_whorl in its place.
@Suite(.sandboxed) struct RecipeTests {
  private static let modules = ["pam_fprintd.so", "pam_whorl.so"]
  private static let unix = "pam_unix.so try_first_pass likeauth nullok nodelay"

  private struct Machine {
    let stand: Stand

    init(_ module: String, _ lines: [String]) throws {
      stand = try Stand(module == "pam_whorl.so" ? .whorld : .fprintd, .verifying, settings: "")
      stand.call("Claim", "alice")
      try stand.enroll(with: "alice")
      stand.call("Release")
      let stack = lines.map { "auth " + $0.replacingOccurrences(of: "FINGER", with: module) }.joined(separator: "\n")
      try stand.sandbox.write(stack, to: "/etc/pam.d/common-auth")
      for service in ["swaylock", "sddm", "kde"] { try stand.sandbox.write(stack, to: "/etc/pam.d/" + service) }
    }

    func start(_ command: String = "sudo id") throws -> Program {
      try stand.sandbox.start("exec " + command, as: "alice", onTerminal: true)
    }

    func touch(_ finger: String, at prompt: Program) throws {
      try prompt.expect("wipe ")
      try stand.reader.touch(finger)
    }
  }

  @Test(arguments: modules, ["sufficient", "required"])
  func `after the password module, Enter and a touch open sudo, and the password alone does too`(
    module: String, control: String
  ) throws {
    let ending = control == "sufficient" ? ["required pam_deny.so"] : []
    let machine = try Machine(module, ["sufficient " + Self.unix, control + " FINGER max-tries=1"] + ending)
    var sudo = try machine.start().expect("password for alice")
    sudo.type("\n")
    try machine.touch("alice", at: sudo)
    #expect(try sudo.becameRoot())

    sudo = try machine.start().expect("password for alice")
    sudo.type("\n")
    try machine.touch("stranger", at: sudo)
    try sudo.expect("Sorry, try again").expect("password for alice")
    if module == "pam_whorl.so" {
      // After a mistyped password Whorl asks again at once, whereas pam_fprintd would wait for a finger.
      sudo.type("wrong\n")
      try sudo.expect("Sorry, try again").expect("password for alice")
    }
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: modules, ["swaylock", "sddm", "kde"])
  func `after the password module, Enter and a touch open a locker or a greeter`(module: String, service: String) throws
  {
    let first = "[success=1 new_authtok_reqd=1 default=ignore] " + Self.unix
    let machine = try Machine(module, [first, "sufficient FINGER", "required " + Self.unix])
    let host = try machine.start("whorl-test-host pam \(service) alice --answer ''")
    try machine.touch("alice", at: host)
    #expect(try host.result() == "PAM_SUCCESS")
  }

  @Test(arguments: modules, ["max-tries=1 timeout=10", "max_tries=1 debug=off", "max-tries=-1 debug=on"])
  func `first in the stack, with pam_fprintd's options, a touch opens sudo`(module: String, options: String) throws {
    let machine = try Machine(module, ["sufficient FINGER " + options, "required " + Self.unix])
    let sudo = try machine.start()
    try machine.touch("alice", at: sudo)
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: modules, [true, false]) func `as a required second factor, sudo takes both, in either order`(
    module: String, fingerFirst: Bool
  ) throws {
    let lines = ["required FINGER max-tries=1", "required " + Self.unix]
    let machine = try Machine(module, fingerFirst ? lines : lines.reversed())
    let sudo = try machine.start()
    for (finger, password) in [("alice", "wrong"), ("stranger", "alice-secret"), ("alice", "alice-secret")] {
      if fingerFirst { try machine.touch(finger, at: sudo) }
      try sudo.expect("password for alice").type(password + "\n")
      if !fingerFirst { try machine.touch(finger, at: sudo) }
      try sudo.expect(finger == "alice" && password != "wrong" ? "uid=0(root)" : "Sorry, try again")
    }
  }

  @Test(arguments: [true, false]) func `a required line beside the shared stack leaves that to the password`(
    fingerFirst: Bool
  ) throws {
    let laptop = try Laptop()
    let lines = ["auth required pam_whorl.so", "@include common-auth"]
    try laptop.setStack(
      (fingerFirst ? lines : lines.reversed()).joined(separator: "\n"), "@include common-account",
      "@include common-session", of: "sudo")
    let sudo = try laptop.sudo()
    if !fingerFirst { try sudo.expect("password for alice").type("alice-secret\n") }
    try sudo.expect("Swipe")
    try laptop.reader.touch("alice")
    if fingerFirst { try sudo.expect("password for alice").type("alice-secret\n") }
    #expect(try sudo.becameRoot() && !sudo.output.contains(invitation))
  }

  @Test func `Ctrl-D at login skips no rule for the next user`() throws {
    let laptop = try Laptop.ignoringPresence()
    try laptop.setStack(
      "auth requisite pam_succeed_if.so user != bob", "auth sufficient pam_whorl.so",
      "auth required pam_unix.so nodelay",
      "account required pam_permit.so", "session required pam_permit.so", of: "login")
    let login = try laptop.sandbox.start("exec login alice", onTerminal: true).expect(invitation)
    login.type("\u{4}")
    try login.expect("Password").type("wrong\n")
    try login.expect("login: ").type("bob\n")
    try login.expect("Login incorrect")
  }

  @Test func `after the password module, a miss is not counted by pam_faillock`() throws {
    let laptop = try Laptop()
    try laptop.setStack(
      "auth required pam_faillock.so preauth", "auth sufficient " + Self.unix,
      "auth [success=done conv_err=die default=ignore] pam_whorl.so max-tries=1",
      "auth [default=die] pam_faillock.so authfail")
    let sudo = try laptop.sudo().expect("password for alice")
    sudo.type("\n")
    try sudo.expect("wipe ")
    try laptop.reader.touch("stranger")
    #expect(try !sudo.becameRoot() && laptop.failedLogins() == 0)
  }

  @Test func `pam_fprintd's endless wait does not keep the password from a locker`() throws {
    let laptop = try Laptop()
    try laptop.setStack("auth [success=done conv_err=die default=ignore] pam_whorl.so timeout=-1", of: "swaylock")
    #expect(try laptop.pam("swaylock", "--answer ''").result() == "PAM_CONV_ERR")
  }
}
