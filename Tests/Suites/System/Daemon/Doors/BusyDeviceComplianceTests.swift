import Foundation
import Rig
import Testing
import WhorlSystem

/// What fprintd and whorld answer while the driver is still at work, and what they say of the finger meanwhile.
@Suite(.sandboxed) struct BusyDeviceComplianceTests {
  private static let otherCalls = [
    ["VerifyStart", "any"], ["VerifyStop"], ["EnrollStart", "left-thumb"], ["EnrollStop"], ["DeleteEnrolledFingers2"],
    ["DeleteEnrolledFingers", "someone"], ["Claim", "someone"], ["ListEnrolledFingers", "someone"],
  ]

  /// Starts a verification whose driver stays busy for `milliseconds` after its result, unless it is cancelled.
  private func verifyWithSlowDriver(_ stand: Stand, finger: String, milliseconds: Int) throws {
    try stand.reader.send("SLEEP 200", "SCAN " + finger, "SLEEP \(milliseconds)")
    stand.call("VerifyStart", "any")
    try stand.hear("VerifyStatus")
  }

  /// Makes each of `otherCalls`, and records the answers. All the calls are sent before any answer is awaited.
  private func noteAnswersToOtherCalls(_ stand: Stand) {
    usleep(100_000)
    let answers = Self.otherCalls.map { stand.me.start($0[0], Array($0.dropFirst())) }
    for (call, answer) in zip(Self.otherCalls, answers) { stand.note("\(call) -> " + answer.wait()) }
  }

  @Test(arguments: ["whorl", "stranger"])
  func `VerifyStop after a result lets the driver finish, and other calls find the device in use`(finger: String) throws
  {
    try compareDaemons(inOrder: false) { stand in
      try stand.claimAndEnroll()
      try verifyWithSlowDriver(stand, finger: finger, milliseconds: 700)
      let stop = stand.me.start("VerifyStop")
      noteAnswersToOtherCalls(stand)
      stand.note("the stop -> " + stop.wait())
      try stand.hearRest()
      try stand.verify(after: "SCAN whorl")
    }
  }

  @Test(arguments: [false, true]) func `a driver that does not finish is cancelled, by the stop or by Release`(
    releases: Bool
  ) throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      try verifyWithSlowDriver(stand, finger: "whorl", milliseconds: 600_000)
      let stop = stand.me.start("VerifyStop")
      usleep(100_000)
      if releases { stand.call("Release") }
      stand.note("the stop -> " + stop.wait())
      try stand.hearRest()
    }
  }

  @Test func `while Release closes the reader, every call finds the device in use`() throws {
    try compareDaemons(inOrder: false) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("SLEEP 2000")
      let release = stand.me.start("Release")
      noteAnswersToOtherCalls(stand)
      stand.call("Release")
      stand.call("Claim", "", by: stand.other)
      stand.note("the release -> " + release.wait())
      stand.call("Claim", "", by: stand.other)
    }
  }

  private func die(during method: String, on stand: Stand) throws {
    try stand.claimAndEnroll()
    stand.call("Release")
    stand.call("Claim", "someone", by: stand.other)
    try stand.reader.send("SLEEP 2000")
    _ = stand.other.start(method)
    usleep(300_000)
    stand.other.bus.close()
    usleep(100_000)
  }

  @Test func `a client that dies while the reader closes holds the device until it is closed`() throws {
    try compareDaemons(.identifying, inOrder: false) { stand in
      try die(during: "Release", on: stand)
      stand.call("Claim", "someone")
      try eventually("the claim's release") { try stand.me.call("Claim", "someone") == "ok" }
    }
  }

  @Test(arguments: [(Stand.Server.fprintd, "AlreadyInUse"), (.whorld, "ok")])
  func `a client that dies during a deletion holds the device until that has ended, and with fprintd for ever`(
    server: Stand.Server, laterClaim: String
  ) throws {
    let stand = try Stand(server, .identifying)
    try die(during: "DeleteEnrolledFingers2", on: stand)
    #expect(stand.call("Claim", "someone") == "AlreadyInUse")
    var answer = ""
    try? eventually("the claim's release", within: 6) {
      answer = try stand.me.call("Claim", "someone")
      return answer == "ok"
    }
    #expect(answer == laterClaim)
  }

  @Test func `Release during a deletion fails and ends the claim, and the deletion goes on`() throws {
    try compareDaemons(.identifying, inOrder: false) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("SLEEP 1500")
      let deletion = stand.me.start("DeleteEnrolledFingers2")
      usleep(300_000)
      stand.call("Release")
      stand.note("the deletion -> " + deletion.wait())
      stand.call("ListEnrolledFingers", "someone")
      stand.call("VerifyStop")
    }
  }

  @Test(arguments: ComplianceTests.kinds.filter { $0 != .image })
  func `finger-present and finger-needed are the same at every step`(kind: VirtualReader.Kind) throws {
    try compareDaemons(kind) { stand in
      // Wait before reading the properties, since they lag a moment behind the driver.
      func noteFinger(_ step: String) throws {
        usleep(200_000)
        stand.note("\(step): \(try stand.me.property("finger-present")), \(try stand.me.property("finger-needed"))")
      }
      func play(_ commands: String...) throws {
        for command in commands {
          try stand.send(command)
          if !command.hasPrefix("FINGER") { try stand.hear("Status") }
          try noteFinger(command)
        }
      }
      try noteFinger("unclaimed")
      try stand.claimAndEnroll()
      try noteFinger("enrolled")
      stand.call("EnrollStart", "left-thumb")
      try play("FINGER 1", "FINGER 0", "SCAN new", "RETRY 0", "SCAN new")
      stand.call("EnrollStop")
      try noteFinger("enrolment stopped")
      try stand.hearRest()
      for ending in ["SCAN whorl", "FINGER 0"] {
        stand.call("VerifyStart", "any")
        try play("FINGER 1", "FINGER 0", "RETRY 1", ending)
        stand.call("VerifyStop")
        try noteFinger("verification stopped")
        try stand.hearRest()
      }
      stand.call("Release")
      try noteFinger("released")
    }
  }

  @Test func `the finger's properties and the reader's change one to a signal`() throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      try stand.hearRest()
      stand.call("VerifyStart", "any")
      for (command, signal) in [
        ("FINGER 1", "present=true"), ("FINGER 0", "present=false"), ("SCAN whorl", "needed=false"),
      ] {
        try stand.send(command)
        stand.note(try stand.me.expect(signal).last ?? "")
      }
      stand.call("VerifyStop")
      // Discard the signals so far, since the match's signal may have come before or after the last property's.
      _ = stand.me.takeSignals()
      try stand.reader.send("SET_ENROLL_STAGES 9", "SET_SCAN_TYPE press")
      try stand.hear("scan-type")
    }
  }
}
