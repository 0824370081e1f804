import Foundation
import Rig
import Testing
import WhorlSystem

/// How whorld learns which program is asking: through whorl-inspect, and only while it holds that very process.
@Suite(.sandboxed) struct InspectorTests {
  @Test(arguments: ["KILL", "STOP"]) func `a lost inspector is replaced within the same prompt`(signal: String) throws {
    let laptop = try Laptop()
    try laptop.sandbox.must("kill -\(signal) $(pidof whorl-inspect)")
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
    try laptop.daemon.expect("finger: success user=alice program=/usr/bin/sudo")
  }

  @Test func `with no inspector nobody gets the reader, and the password works`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.must("rm /usr/libexec/whorl-inspect; kill -KILL $(pidof whorl-inspect)")
    #expect(try laptop.sandbox.run("whorl verify", as: "alice").output.contains("whorl-inspect"))
    try laptop.daemon.expect("whorl-inspect could not be started")
    #expect(try laptop.sandbox.run("whorl doctor").output.contains("whorl-inspect is not answering"))
    let sudo = try laptop.sudo().expect("password for alice")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains(invitation))
  }

  @Test func `a connection whose process has ended gets no reader, and does not pass for the process with its pid`()
    throws
  {
    let laptop = try Laptop()
    try laptop.daemon.signal(SIGSTOP, to: "whorld")
    let heir = try laptop.sandbox.start("whorl-test-host bequeath; echo ended; sleep 60", as: "alice").expect("ended")
    let pid = try #require(Int(heir.output.words.first ?? ""))
    let successor = "echo \(pid - 1) >/proc/sys/kernel/ns_last_pid; sleep 60 & echo started $!; wait"
    try laptop.sandbox.start(successor).expect("started \(pid)")
    try laptop.daemon.signal(SIGCONT, to: "whorld")
    try laptop.daemon.expect("finger: notAvailable user=alice program='?' pid=\(pid)")
  }
}
