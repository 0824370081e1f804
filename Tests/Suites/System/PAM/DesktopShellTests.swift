import Foundation
import Rig
import Testing

/// A desktop shell's locker, which opens one stack for the finger and another for the password from a folder of its own.
@Suite(.sandboxed) struct DesktopShellTests {
  @Test(arguments: [("touch", ""), ("login", ""), ("fprintd.conf", "--also-open passwd")])
  func `the finger's stack asks for no password`(service: String, flags: String) throws {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: "other")
    try laptop.sandbox.write("auth required pam_whorl.so", to: "/home/alice/pam/" + service)
    try laptop.sandbox.write("auth required pam_unix.so", to: "/home/alice/pam/passwd")
    let locker = try laptop.pam(service, "--confdir /home/alice/pam " + flags).expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS" && !locker.output.contains("prompt: "))
  }

  @Test func `a locker with no file of its own is still asked for the password first`() throws {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: "other")
    #expect(try laptop.pam("newlock", "--answer alice-secret").result() == "PAM_SUCCESS")
  }
}
