import Foundation
import LaptopRig
import Rig
import Testing

/// The same scenes on each emulated sensor, through Debian's libfprint, with Whorl and with fprintd as the control.
/// Both are driven through fprintd's own clients, and Whorl through sudo too.
@Suite(.needsLaptop) struct SensorTests {
  enum Daemon: CaseIterable { case whorl, fprintd }

  /// A laptop on which alice has a finger and is logged in.
  private static func laptop(_ daemon: Daemon, _ sensor: SensorModel) throws -> EmulatedLaptop {
    try daemon == .whorl ? .withWhorl(sensor: sensor) : .withFprintd(sensor: sensor)
  }

  @Test(arguments: Daemon.allCases, SensorModel.allCases)
  func `one of several fingers is identified, a stranger's is not, and a full sensor says so`(
    daemon: Daemon, sensor: SensorModel
  ) throws {
    let laptop = try Self.laptop(daemon, sensor)
    try laptop.startJob("fprintd-enroll -f left-thumb alice")
    try laptop.giveEnrolmentTouches(with: "thumb")
    #expect(try laptop.finishJob().contains("enroll-completed"))
    for (finger, verdict) in [("thumb", "verify-match"), ("stranger", "verify-no-match"), ("alice", "verify-match")] {
      try laptop.startJob("fprintd-verify -f any alice")
      #expect(try laptop.finishJob(touchingWith: finger).contains(verdict), "\(finger)")
    }

    // Another system's prints fill the sensor up.
    let own = laptop.reader.sensor.templates
    laptop.reader.fillWithForeignPrints()
    try laptop.startJob("fprintd-enroll -f right-thumb alice")
    let output = try laptop.finishJob(touchingWith: "other thumb")
    let kept = laptop.reader.sensor.templates
    #expect(own.allSatisfy { print in kept.contains { $0.record == print.record } })
    if daemon == .whorl {
      #expect(output.contains("enroll-data-full") && kept.count == SensorModel.capacity)
    } else {
      // fprintd makes room by deleting a print that is not its own, where it can list them.
      #expect(output.contains(sensor == .synaptics ? "enroll-data-full" : "enroll-completed"))
    }
  }

  @Test(arguments: SensorModel.allCases) func `a held finger is one miss, and a match leaves no error behind`(
    sensor: SensorModel
  ) throws {
    let laptop = try Self.laptop(.whorl, sensor)
    let console = laptop.console
    try console.start("sudo id").expect(invitation)
    try laptop.reader.waitUntilListening()
    laptop.reader.press("stranger")
    try console.expect("No match")
    sleep(3)
    #expect(try laptop.missesLeft == 4)
    try laptop.liftFinger()

    // The finger stays down after its match, so the scan is cancelled while the driver waits for the lift.
    try laptop.reader.waitUntilListening()
    laptop.reader.press("alice")
    try console.expect("uid=0(root)").start("sudo id").expect("password for alice")
    sleep(3)
    #expect(try !console.text.contains("uid=0"))
    try laptop.liftFinger()
    try laptop.touch("alice")
    try console.expect("uid=0(root)")
    try laptop.liftFinger()
    try laptop.sudoWithFinger()
    #expect(try laptop.must("journalctl -q -u whorld -p warning") == "")
  }

  @Test(arguments: SensorModel.allCases)
  func `control: with fprintd a held finger is several misses, except on synaptics`(sensor: SensorModel) throws {
    let laptop = try Self.laptop(.fprintd, sensor)
    try laptop.console.start("sudo id").expect("Place your")
    try laptop.reader.waitUntilListening()
    laptop.reader.press("stranger")
    try laptop.console.expect(sensor == .synaptics ? "Failed to match" : "password for alice")
    #expect(try laptop.console.text.components(separatedBy: "Failed to match").count > (sensor == .synaptics ? 1 : 3))
  }

  @Test(arguments: Daemon.allCases, SensorModel.allCases)
  func `the held last touch of an enrolment matches the next request only with fprintd`(
    daemon: Daemon, sensor: SensorModel
  ) throws {
    let laptop = try Self.laptop(daemon, sensor)
    let reader = laptop.reader
    try laptop.startJob("fprintd-enroll -f left-thumb alice; timeout 5 fprintd-verify -f left-thumb alice")
    while !reader.sensor.storedFingers.contains("thumb") {
      reader.lift()
      try reader.waitUntilListening()
      reader.press("thumb")
      try laptop.must("sleep 1")
    }
    let output = try laptop.finishJob()
    try #require(output.contains("enroll-completed") && output.contains("Verify started"), "\(output)")
    #expect(output.contains("verify-match") == (daemon == .fprintd), "\(output)")

    try laptop.liftFinger()
    try laptop.startJob("fprintd-verify -f left-thumb alice")
    #expect(try laptop.finishJob(touchingWith: "thumb").contains("verify-match"))
  }

  @Test(arguments: Daemon.allCases, SensorModel.allCases)
  func `a touch between two requests approves neither`(daemon: Daemon, sensor: SensorModel) throws {
    let laptop = try Self.laptop(daemon, sensor)
    let reader = laptop.reader
    // The laptop runs both requests itself, so that the second comes while the reader is still open.
    let verify = "fprintd-verify alice"
    try laptop.startJob("timeout 6 \(verify); touch /run/between; sleep 3; timeout 5 \(verify)")
    try laptop.must("until [ -e /run/between ]; do sleep 0.1; done; sleep 1")
    reader.press("alice")
    reader.lift()
    let output = try laptop.finishJob()
    #expect(
      output.components(separatedBy: "Verify started").count == 3 && !output.contains("verify-match"), "\(output)")
  }

  @Test(arguments: Daemon.allCases, SensorModel.allCases)
  func `a cancel at each step of a request leaves the reader working`(daemon: Daemon, sensor: SensorModel) throws {
    let laptop = try Self.laptop(daemon, sensor)
    let reader = laptop.reader
    for step in 1... {
      try laptop.waitUntilReaderIsSuspended()
      reader.change { $0.commandsUntilStall = step }
      try laptop.startJob("fprintd-verify alice")
      try eventually("step \(step)", within: 60) {
        if reader.isInviting { reader.press("alice") }
        return try reader.device.commandsUntilStall == 0 || laptop.hasFinishedJob
      }
      let isPastLastStep = try laptop.hasFinishedJob
      try laptop.cancelJob()
      reader.lift()
      reader.change { $0.commandsUntilStall = nil }
      if isPastLastStep { break }

      try laptop.must("sleep 1")
      try laptop.startJob("fprintd-verify alice")
      #expect(try laptop.finishJob(touchingWith: "alice").contains("verify-match"), "step \(step)")
    }
    if daemon == .whorl { #expect(try laptop.missesLeft == 5 && laptop.crashes == 0) }
  }

  @Test(arguments: Daemon.allCases, SensorModel.allCases)
  func `the reader works after sleep, and after it was unplugged during a scan`(daemon: Daemon, sensor: SensorModel)
    throws
  {
    let laptop = try Self.laptop(daemon, sensor)
    let interruptions = [
      { try laptop.suspend() },
      {
        laptop.reader.unplug()
        try laptop.must("sleep 2")
        try laptop.reader.plugIn()
      },
    ]
    for interrupt in interruptions {
      try laptop.startJob("fprintd-verify alice")
      try laptop.reader.waitUntilListening()
      try interrupt()
      if daemon == .fprintd {
        // fprintd's scan does not go on, so ask again.
        try laptop.cancelJob()
        try laptop.must("sleep 3; systemctl stop fprintd")
        try laptop.startJob("fprintd-verify alice")
      }
      #expect(try laptop.finishJob(touchingWith: "alice").contains("verify-match"))
    }
  }
}
