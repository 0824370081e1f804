import Foundation
import Rig
import Testing
import WhorlSystem

/// How fprintd, and whorld with `reclaim-sensor-storage`, keep a sensor and the disk in step.
@Suite(.sandboxed) struct StorageComplianceTests {
  private func noteStorage(_ stand: Stand) throws {
    stand.note("on the sensor: " + (try stand.reader.send("LIST").words.sorted().joined(separator: " ")))
    stand.call("ListEnrolledFingers", "someone")
  }

  @Test(
    arguments: [
      ["DeleteEnrolledFingers2"], ["DeleteEnrolledFingers", "someone"], ["DeleteEnrolledFinger", "right-index-finger"],
    ], [true, false])
  func `a deletion that fails on the disk says so, whatever the sensor does`(call: [String], sensorFails: Bool) throws {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      try stand.sandbox.must("mount -o remount,ro /var/lib/fprint")
      if sensorFails { try stand.reader.send("ERROR 5") }
      stand.note(stand.me.start(call[0], Array(call.dropFirst())).wait())
      try noteStorage(stand)
    }
  }

  @Test func `a stray of the enrolled finger is replaced, and one that cannot be deleted is a duplicate`() throws {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("INSERT stray", "INSERT stuck")
      try stand.enroll("left-thumb", with: "stray")
      try stand.reader.send("SCAN stuck", "ERROR 5")
      stand.call("EnrollStart", "right-thumb")
      try stand.hear("EnrollStatus")
      stand.call("EnrollStop")
      try noteStorage(stand)
    }
  }

  @Test(arguments: ["ERROR 8", "ERROR 5"]) func `a full sensor loses one stray at a time, and never an enrolled print`(
    afterFull: String
  ) throws {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      try stand.reader.send("INSERT windows")
      stand.call("EnrollStart", "right-thumb")
      try stand.send("SCAN new")
      try stand.hear("EnrollStatus")
      try stand.send("ERROR 8")
      if afterFull == "ERROR 8" {
        try eventually("room being made") { try !stand.reader.send("LIST").contains("windows") }
        try stand.send(afterFull)
      } else {
        // This error goes to the driver's listing of the sensor's prints, and makes it fail.
        try stand.reader.send(afterFull)
      }
      try stand.hear("EnrollStatus")
      stand.call("EnrollStop")
      try noteStorage(stand)
    }
  }

  @Test(arguments: ["SCAN stranger", "ERROR 7"])
  func `a failed scan forgets lost prints before VerifyStop returns, and the next touch is read`(failure: String) throws
  {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      try stand.enroll("left-thumb", with: "lost")
      try stand.reader.send("REMOVE lost")
      try stand.verify(after: failure)
      try noteStorage(stand)
      for finger in ["stranger", "whorl"] {
        stand.call("VerifyStart", "any")
        try stand.reader.touch(finger)
        try stand.hear("VerifyStatus")
        stand.call("VerifyStop")
      }
    }
  }

  @Test func `after a mere miss the sensor is searched only once, and after a lost print again`() throws {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      try stand.verify(after: "SCAN stranger")
      try stand.reader.send("REMOVE whorl")
      for failure in ["SCAN stranger", "ERROR 7"] {
        try stand.verify(after: failure)
        try noteStorage(stand)
      }
    }
  }

  @Test func `a sensor that cannot list is cleared before its first enrolment, and only then`() throws {
    try compareDaemons(.unlistable) { stand in
      stand.call("Claim", "someone")
      try stand.reader.send("INSERT windows", "CONT ")
      try stand.enroll()
      try noteStorage(stand)
      try stand.reader.send("INSERT later")
      try stand.enroll("left-thumb", with: "arch")
      try noteStorage(stand)
    }
  }
}
