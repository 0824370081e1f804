import Foundation
import Rig
import Testing

/// PAM services that Whorl has never heard of.
@Suite(.sandboxed) struct UnknownHostTests {
  private func laptop() throws -> Laptop {
    let laptop = try Laptop()
    for service in ["newlock", "swaylock", "hyprlock"] { try laptop.setStack("@include common-auth", of: service) }
    return laptop
  }

  @Test func `an unprivileged one gets ask-first, unless a setting says otherwise, and a root one gets no finger`()
    throws
  {
    let laptop = try laptop()
    let locker = try laptop.pam("newlock", "--answer ''").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try locker.result() == "PAM_SUCCESS")

    let server = try laptop.pam("newlock", as: "root", "--answer ''")
    #expect(try server.result() == "PAM_AUTH_ERR" && server.output.hasPrefix("prompt: Password: \nresult"))
    try laptop.configure("mode.newlock = off")
    #expect(try laptop.pam("newlock", "--answer ''").result() == "PAM_AUTH_ERR")
  }

  @Test func `it does not take the reader from a known locker`() throws {
    let laptop = try laptop()
    let known = try laptop.pam("swaylock", "--answer ''").expect("info: ")
    #expect(try laptop.pam("newlock", "--answer ''").result() == "PAM_CONV_ERR")
    try laptop.reader.touch("alice")
    #expect(try known.result() == "PAM_SUCCESS")
  }

  @Test(arguments: [("newlock", "alice"), ("newlock", "root"), ("hyprlock", "alice")])
  func `the password lifts a lockout that came while its prompt was open`(service: String, caller: String) throws {
    let laptop = try laptop()
    if service == "hyprlock" { try laptop.stop() }
    let host = try laptop.pam(service, as: caller).expect("prompt: ")
    try laptop.restart()
    try laptop.lockOut()
    host.type("alice-secret\n")
    #expect(try host.result() == "PAM_SUCCESS")
    try laptop.waitUntilUnlocked()
  }
}
