import Foundation
import Rig
import Testing
import WhorlSystem

/// Real sudo, with a stack that requires a finger in addition to the shared stack. In the shared stack alone, a finger
/// stands in for the password.
@Suite(.sandboxed) struct TwoFactorTests {
  private func laptop(_ rules: [String]) throws -> Laptop {
    let laptop = try Laptop(.verifying, in: try Sandbox.withPolkit())
    try laptop.setSudoStack(rules)
    return laptop
  }

  /// Answers sudo's prompts in the order in which they come, and returns true if sudo then runs the command.
  private func sudoOpens(on laptop: Laptop, password: String, fingerFirst: Bool) throws -> Bool {
    let sudo = try laptop.sudo()
    for isFinger in [fingerFirst, !fingerFirst] {
      try sudo.expect(isFinger ? "wipe " : "password for alice")
      if isFinger { try laptop.reader.touch("alice") } else { sudo.type(password + "\n") }
    }
    try eventually("sudo's verdict") { sudo.status != nil }
    #expect(!sudo.output.contains(invitation))
    return try sudo.becameRoot()
  }

  @Test(arguments: ["pam_whorl.so mode=finger-only", "pam_whorl.so", "pam_fprintd.so"], [true, false])
  func `the password is required whatever the settings say, and a password that is due locks nobody out`(
    module: String, fingerFirst: Bool
  ) throws {
    let rules = ["auth required " + module, "auth substack password"]
    let laptop = try laptop(fingerFirst ? rules : rules.reversed())
    // With `requisite pam_deny` in a substack, a wrong password still reaches the finger's rule.
    try laptop.setStack(Sandbox.debianStack.replacing("nullok", with: "nodelay"), of: "password")
    try laptop.sandbox.write("Defaults passwd_tries=1", to: "/etc/sudoers.d/once", mode: 0o440)
    try laptop.sandbox.must("echo '@includedir /etc/sudoers.d' >>/etc/sudoers")

    try laptop.configure("mode.sudo = together")
    #expect(try !sudoOpens(on: laptop, password: "wrong", fingerFirst: fingerFirst))
    for settings in ["mode.sudo = off", "max-mises = 3", "password-after-boot = yes"] {
      try laptop.configure(settings)
      try laptop.sandbox.must("whorl lock --user alice")
      #expect(try sudoOpens(on: laptop, password: "alice-secret", fingerFirst: fingerFirst))
    }
    try laptop.configure("")
    try laptop.sandbox.must("whorl unlock --user alice; echo alice:new-secret | chpasswd -c SHA512")
    #expect(try laptop.obstacle() == "dueAfterChange")
    #expect(try sudoOpens(on: laptop, password: "new-secret", fingerFirst: fingerFirst))
  }

  @Test(arguments: ["pam_whorl.so mode=finger-only", "pam_fprintd.so"])
  func `the shared stack's rule starts no reader, whatever mode it names`(module: String) throws {
    let laptop = try laptop(["@include common-auth", "auth required " + module])
    try laptop.setStack(Sandbox.debianStack.replacing("pam_whorl.so", with: "pam_whorl.so mode=finger-first"))
    let sudo = try laptop.sudo().expect("password for alice")
    #expect(!sudo.output.contains("reader"))
    sudo.type("alice-secret\n")
    try sudo.expect("wipe ")
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test
  func
    `pam_fprintd gets no reader where it would replace a required password, in login on a pseudo-terminal, or when off`()
    throws
  {
    let laptop = try laptop(["auth required pam_whorl.so mode=finger-only", "@include common-auth"])
    try laptop.setStack("auth sufficient pam_fprintd.so", "auth required pam_unix.so")
    let sudo = try laptop.sudo().expect("wipe ")
    try laptop.reader.touch("alice")
    try laptop.daemon.expect("This takes your password")
    try sudo.expect("password for alice").type("alice-secret\n")
    #expect(try sudo.becameRoot())

    try laptop.sandbox.start("exec login alice", onTerminal: true).expect("Password")
    try laptop.daemon.expect("Only someone logged in at this computer's own screen")
    try laptop.setSudoStack(["@include common-auth"])
    try laptop.configure("mode.sudo = off")
    try laptop.sudo().expect("password for alice")
    try laptop.daemon.expect("This takes your password")
  }

  @Test(arguments: ["auth required \\\n  pam_unix.so", "auth include /etc/security/password"])
  func `the kept password never answers a password module after a required finger`(rule: String) throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.must("whorl keyring enable --unencrypted-disk", as: "alice", input: "alice-secret\n")
    try laptop.sandbox.write("auth required pam_unix.so", to: "/etc/security/password")
    try laptop.setStack("auth requisite pam_whorl.so mode=finger-only", rule, of: "greetd")
    let greeter = try laptop.pam("greetd", as: "root", "--answer wrong")
    try laptop.sandbox.must("whorl sim match")
    #expect(try greeter.result() == "PAM_AUTH_ERR" && greeter.output.contains("prompt: "))
  }
}
