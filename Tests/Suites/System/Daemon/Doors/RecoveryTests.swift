import Foundation
import Rig
import Testing
import WhorlSystem

/// A scan on the bus has to outlast temporary faults, since a locker never asks twice and may claim the reader
/// all night.
@Suite(.sandboxed) struct RecoveryTests {
  private func stand(_ server: Stand.Server = .whorld) throws -> Stand {
    let stand = try Stand(server, .verifying, settings: "")
    stand.call("Claim", "alice")
    try stand.enroll(with: "alice")
    return stand
  }

  @Test(arguments: 0...6) func `a verification goes on after a passing error`(code: Int) throws {
    let stand = try stand()
    stand.call("VerifyStart", "any")
    try stand.send("ERROR \(code)")
    try stand.daemon.expect("Virtual device for debugging: ")
    try stand.send("SCAN alice")
    #expect(try stand.me.expect("VerifyStatus").last == "VerifyStatus verify-match true")
  }

  @Test(arguments: [(Stand.Server.fprintd, 1), (.whorld, 4)])
  func `an error is reported once it persists, where fprintd reports the first`(server: Stand.Server, errors: Int)
    throws
  {
    let stand = try stand(server)
    // Keep the driver's socket listening throughout. The driver takes one queued command for each scan, and also for
    // each open and close.
    try stand.reader.send("SET_KEEP_ALIVE 1")
    stand.call("VerifyStart", "any")
    for _ in 0..<errors {
      #expect(!stand.me.signals.contains { $0.hasPrefix("VerifyStatus") })
      try stand.send("ERROR 5")
      usleep(100_000)
    }
    #expect(try stand.me.expect("VerifyStatus").last == "VerifyStatus verify-disconnected true")
  }

  @Test(arguments: [(Stand.Server.fprintd, "Internal"), (.whorld, "ok")])
  func `one failed open does not fail the claim, as it does with fprintd`(server: Stand.Server, answer: String) throws {
    let stand = try stand(server)
    try stand.reader.send("SET_KEEP_ALIVE 1")
    stand.call("Release")
    try stand.reader.send("ERROR 5")
    #expect(stand.call("Claim", "alice") == answer)
    guard server == .whorld else { return }
    try stand.verify(after: "SCAN alice")
    #expect(stand.transcript.contains("  VerifyStatus verify-match true"))
  }

  @Test(arguments: ["lid", "inactive", "lockout", "locked password", "sleep"])
  func `a claim leaves the reader closed while no scan can start, and a later scan opens it`(reason: String) throws {
    let stand = try stand()
    stand.call("Release")
    func obstruct(_ isOn: Bool) throws {
      switch reason {
      case "lid": try stand.logind.change { $0.lidIsShut = isOn }
      case "inactive": try stand.logind.change { $0.sessions[0].isActive = !isOn }
      case "lockout": try stand.sandbox.must("whorl \(isOn ? "lock" : "unlock") --user alice")
      case "locked password": try stand.sandbox.must("passwd \(isOn ? "-l" : "-u") alice")
      default: try isOn ? stand.logind.sleep() : stand.logind.wake()
      }
    }
    try obstruct(true)
    // Remove the driver's socket, so that its return shows an open. The driver makes it at each open, and leaves
    // it behind.
    try stand.sandbox.must("rm -f " + stand.reader.kind.socket)
    func startLocker() throws -> Program {
      try stand.sandbox.start("exec fprintd-verify", as: "alice", onTerminal: true)
    }
    var locker = try startLocker()
    let pauses = ["lid", "inactive", "sleep"].contains(reason)
    try locker.expect(pauses ? "Verify started" : "VerifyStart failed")
    #expect(!Files.exists(stand.sandbox.outside(stand.reader.kind.socket)))
    try obstruct(false)
    if !pauses { locker = try startLocker().expect("Verify started") }
    try stand.reader.touch("alice")
    #expect(try locker.finish().status == 0)
  }

  @Test(arguments: [(Stand.Server.fprintd, true), (.whorld, false)])
  func `a locker whose user has no prints does not open the reader, as it does with fprintd`(
    server: Stand.Server, opens: Bool
  ) throws {
    let stand = try Stand(server, .verifying)
    let claim =
      "dbus-send --system --print-reply --dest=\(BusClient.name) \(BusClient.device.path) \(BusClient.device.interface).Claim string:"
    try stand.sandbox.must(claim, as: "bob")
    #expect(Files.exists(stand.sandbox.outside(stand.reader.kind.socket)) == opens)
  }

  @Test(arguments: [true, false]) func `whorld takes fprintd's name by itself when the bus comes back, or starts late`(
    hadBus: Bool
  ) throws {
    let sandbox = try Sandbox()
    if hadBus { try sandbox.startBus() }
    let laptop = try Laptop(.verifying, in: sandbox)
    if hadBus { try sandbox.must("kill $(pidof dbus-daemon); while pidof dbus-daemon; do sleep 0.1; done") }
    let address = try sandbox.startBus()
    let polkit = try MockPolkit(on: address)
    let locker = try BusClient(on: address)
    #expect(try locker.call("Claim", "alice") == "ok" && locker.call("VerifyStart", "any") == "ok")
    try laptop.reader.touch("alice")
    #expect(try locker.expect("VerifyStatus").last == "VerifyStatus verify-match true" && polkit.slowChecks == 0)
  }

  @Test func `a string that sd-bus cannot read gets an error, and disturbs nobody's scan`() throws {
    let stand = try stand()
    stand.call("VerifyStart", "any")
    let call = "dbus-send --system --print-reply --dest=net.reactivated.Fprint /net/reactivated/Fprint/Device/0"
    let (status, output) = try stand.sandbox.run(
      call + " net.reactivated.Fprint.Device.ListEnrolledFingers string:$(printf '\\357\\277\\277')", as: "bob")
    #expect(status == 1 && output.contains("Error.Failed"))
    try stand.send("SCAN alice")
    #expect(try stand.me.expect("VerifyStatus").last == "VerifyStatus verify-match true")
  }
}
