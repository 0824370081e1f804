import Foundation
import Rig
import Testing
import WhorlSystem

/// A setting that denies a program the finger takes effect, even if it is mistyped.
@Suite(.sandboxed) struct RestrictionTests {
  private let laptop: Laptop

  init() throws { laptop = try Laptop() }

  /// Runs a command that must ignore a touch and take the password. Returns the command's output.
  private func promptOfPasswordOnly(_ command: String, showing text: String = "") throws -> String {
    let program = try laptop.terminal("exec " + command).expect("assword")
    if !text.isEmpty { try eventually("“\(text)” in:\n\(program.output)") { program.output.contains(text) } }
    try eventually("the echo being off") { !program.terminalEchoes }
    laptop.reader.sendIfOpen("SCAN alice")
    program.type("alice-secret\n")
    try program.expect("uid=")
    return program.output
  }

  @Test func `a mode for sudo or su covers their login forms, and a mode in the stack`() throws {
    try laptop.configure("mode.sudo = off\nmode.su = password-only")
    try laptop.setStack(Sandbox.debianStack.replacing("pam_whorl.so", with: "pam_whorl.so mode=together"))
    for service in ["sudo-i", "su-l"] {
      try laptop.setStack("@include common-auth", "@include common-account", "@include common-session", of: service)
    }
    for command in ["sudo id", "sudo -i id", "su alice -c id", "su -l alice -c id"] {
      #expect(try !promptOfPasswordOnly(command).contains("reader"))
    }
    #expect(try laptop.verify("alice") == 0)
  }

  @Test(arguments: [("mode.sudo = no", true), ("mode.sduo = off", true), ("mdoe.sudo = off", false)])
  func `a line that cannot be read restricts, and the prompt names it`(line: String, sparesOthers: Bool) throws {
    try laptop.configure("# Mine\n" + line)
    #expect(try !promptOfPasswordOnly("sudo id", showing: "/etc/whorl.conf, line 2").contains("reader"))
    #expect(try laptop.obstacle() == (sparesOthers ? nil : "settingNotUnderstood"))
    try laptop.configure("")
    try laptop.sudo().expect(invitation)
  }

  @Test func `a file that is too large restricts`() throws {
    try laptop.configure("mode.sudo = off\n" + String(repeating: "# a comment\n", count: 6000))
    #expect(try !promptOfPasswordOnly("sudo id", showing: "larger than 64 KiB").contains("reader"))
    #expect(try laptop.sandbox.run("whorl doctor --json", as: "alice").output.contains("settings-unreadable"))
  }

  @Test func `a stack that cannot be evaluated takes only the password, and doctor names its line`() throws {
    try laptop.setSudoStack(["auth optional pam_env.so \\", "", "readenv=0", "@include common-auth"])
    #expect(try !promptOfPasswordOnly("sudo id").contains("reader"))
    #expect(try laptop.sandbox.run("whorl doctor", as: "alice").output.contains("/etc/pam.d/sudo, line 1"))
  }
}
