import Foundation
import Rig
import Testing
import WhorlSystem

/// What fprintd and whorld answer when calls overlap, or when a call is wrong in several ways at once.
@Suite(.sandboxed) struct OverlappingCallComplianceTests {
  private static let misnamedFingers = [["EnrollStart", "toe"], ["DeleteEnrolledFinger", "toe"]]
  private static let missingFingers = [["VerifyStart", "left-thumb"], ["DeleteEnrolledFinger", "left-thumb"]]

  private func noteAnswers(to calls: [[String]], on stand: Stand, by client: BusClient? = nil) {
    for call in calls {
      stand.note("\(call) -> " + (client ?? stand.me).start(call[0], Array(call.dropFirst())).wait())
    }
  }

  @Test func `the claim's error comes first, then polkit's, the finger's name, a busy device and a missing print`()
    throws
  {
    try compareDaemons { stand in
      let calls = Self.misnamedFingers + Self.missingFingers
      func noteWithAndWithoutPermission(by client: BusClient? = nil) {
        stand.polkit.change { $0.denied = ["verify", "enroll"] }
        noteAnswers(to: calls + [["VerifyStart", "toe"]], on: stand, by: client)
        stand.polkit.change { $0.denied = [] }
        noteAnswers(to: calls, on: stand, by: client)
      }
      noteWithAndWithoutPermission()
      try stand.claimAndEnroll()
      noteWithAndWithoutPermission()
      noteWithAndWithoutPermission(by: stand.other)
      stand.call("VerifyStart", "any")
      noteWithAndWithoutPermission()
      stand.call("VerifyStart", "toe")
    }
  }

  @Test(arguments: [false, true]) func `every method, during a deletion`(isClaimed: Bool) throws {
    let listing = #"["ListEnrolledFingers", "someone"] -> "#
    let departures = [
      listing + "ok [right-index-finger]": listing + "NoEnrolledPrints",
      "Claim(someone) -> Internal": "Claim(someone) -> AlreadyInUse",
    ]
    try compareDaemons(.identifying, inOrder: false, departures: departures) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("SET_KEEP_ALIVE 1")
      if !isClaimed { stand.call("Release") }
      try stand.reader.send("SLEEP 5000")
      let deletion = stand.me.start("DeleteEnrolledFingers", ["someone"])
      usleep(300_000)
      let calls = ComplianceTests.methods.filter { $0[0] != "Claim" && ($0[0] != "Release" || !isClaimed) }
      for client in [stand.other, stand.me] { noteAnswers(to: calls, on: stand, by: client) }
      // Claim last, since a claim that fails makes fprintd forget that it is deleting.
      stand.call("Claim", "someone")
      stand.note("the deletion -> " + deletion.wait())
      stand.call("ListEnrolledFingers", "someone")
    }
  }

  @Test(arguments: ["VerifyStart", "EnrollStart"]) func `Release ends a scan with its last status, and stores nothing`(
    method: String
  ) throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      stand.call(method, method == "VerifyStart" ? "any" : "left-thumb")
      try stand.send(method == "VerifyStart" ? "RETRY 0" : "SCAN new")
      try stand.hear("Status")
      try stand.waitForReader()
      stand.call("Release")
      try stand.hearRest()
      noteAnswers(to: [["VerifyStop"], ["EnrollStop"], ["ListEnrolledFingers", "someone"]], on: stand)
    }
  }

  @Test func `other calls, while Release waits for a driver to stop`() throws {
    try compareDaemons(inOrder: false) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("SET_CANCELLATION_ENABLED 0", "SLEEP 4000")
      stand.call("VerifyStart", "any")
      usleep(100_000)
      let release = stand.me.start("Release")
      usleep(200_000)
      noteAnswers(to: ComplianceTests.methods.filter { $0 != ["Release"] && $0 != ["VerifyStop"] }, on: stand)
      stand.note("the release -> " + release.wait())
      try stand.hearRest()
    }
  }

  @Test(arguments: [false, true]) func `a reader that is removed in the middle of an enrolment`(isReplacing: Bool)
    throws
  {
    let listing = "ListEnrolledFingers(someone) -> "
    let departures = [listing + "NoEnrolledPrints": listing + "ok [right-index-finger]"]
    try compareDaemons(inOrder: false, departures: departures) { stand in
      try stand.claimAndEnroll()
      stand.call("EnrollStart", isReplacing ? "right-index-finger" : "left-thumb")
      for _ in 0..<2 {
        try stand.send("SCAN new")
        try stand.hear("EnrollStatus")
      }
      try stand.send("UNPLUG")
      // Send fprintd's driver an error, since the virtual driver notices an unplug only when it next has something
      // to do.
      if stand.server == .fprintd { try stand.reader.send("ERROR 0") }
      try stand.hear("EnrollStatus")
      stand.call("EnrollStop")
      stand.call("ListEnrolledFingers", "someone")
      stand.call("EnrollStart", "left-thumb")
      try stand.hear("EnrollStatus")
      stand.call("EnrollStop")
      stand.call("Release")
      try stand.hear("InterfacesRemoved")
    }
  }
}
