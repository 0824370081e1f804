import Foundation
import Rig
import Testing
import WhorlBus
import WhorlSystem

/// Each test plays one script against Debian 13's fprintd and against whorld, and compares what the clients saw.
@Suite(.sandboxed) struct ComplianceTests {
  static let kinds = VirtualReader.Kind.allCases.filter { $0 != .image || testData != nil }
  static let errors = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 256, 257]
  static let methods: [[String]] = [
    ["ListEnrolledFingers", "someone"], ["Claim", "someone"], ["VerifyStart", "any"], ["VerifyStop"],
    ["EnrollStart", "left-thumb"], ["EnrollStop"], ["DeleteEnrolledFinger", "right-index-finger"],
    ["DeleteEnrolledFingers2"],
    ["DeleteEnrolledFingers", "someone"], ["Release"],
  ]

  @Test(arguments: kinds) func `the manager, the properties, and a finger's whole life`(kind: VirtualReader.Kind) throws
  {
    try compareDaemons(kind) { stand in
      stand.call("GetDevices", on: BusClient.manager)
      stand.call("GetDefaultDevice", on: BusClient.manager)
      stand.call(
        "GetManagedObjects",
        on: BusObject(BusClient.name, "/net/reactivated/Fprint", "org.freedesktop.DBus.ObjectManager"))
      stand.call("ListEnrolledFingers", "")
      stand.call("Claim", "someone")
      stand.call("GetAll", BusClient.device.interface, on: BusClient.device.properties)
      try stand.verify()
      try stand.enroll()
      try stand.verify(after: "SCAN whorl")
      try stand.verify("left-thumb")
      try stand.enroll("right-thumb", with: "arch")
      stand.call("ListEnrolledFingers", "someone")
      try stand.verify("right-thumb", after: "SCAN whorl")
      try stand.verify("right-thumb", after: "SCAN arch")
      if kind != .verifying { try stand.verify(after: "SCAN whorl") }
      if kind != .verifying { try stand.verify(after: "SCAN loop-right") }
      try stand.enroll("left-thumb", with: "arch")
      stand.note(try stand.sandbox.must("cd /var/lib/fprint && find . -mindepth 1 -printf '%p %y\\n' | sort"))
      for finger in ["right-thumb", "right-thumb", "any", "toe"] { stand.call("DeleteEnrolledFinger", finger) }
      for finger in ["any", "toe", ""] { stand.call("EnrollStart", finger) }
      for _ in 0..<2 { stand.call("DeleteEnrolledFingers2") }
      stand.call("Release")
      stand.call("DeleteEnrolledFingers", "someone")
      stand.note(try stand.sandbox.must("find /var/lib/fprint -type f"))
    }
  }

  enum State: CaseIterable { case unclaimed, mine, theirs, verifying, verified, enrolling, stopping, removed, asleep }

  @Test(arguments: State.allCases) func `every method, in each state`(state: State) throws {
    // A removed reader does not come back, so each method gets a daemon of its own.
    for methods in state == .removed ? Self.methods.map({ [$0] }) : [Self.methods] {
      try compareDaemons(departures: state == .asleep ? [#"["Release"] -> Internal"#: #"["Release"] -> ok"#] : [:]) {
        stand in
        try stand.claimAndEnroll()
        stand.call("Release")
        try stand.sandbox.must("cp -a /var/lib/fprint /run/saved")
        for method in methods {
          try stand.sandbox.must("cp -a /run/saved/. /var/lib/fprint")
          let stop = try enter(state, on: stand)
          stand.note("\(method) -> " + stand.me.start(method[0], Array(method.dropFirst())).wait())
          if let stop { stand.note("the stop -> " + stop.wait()) }
          if state == .asleep { try stand.logind.wake() }
          for client in [stand.me, stand.other] { try client.call("Release") }
          _ = stand.me.takeSignals()
        }
      }
    }
  }

  private func enter(_ state: State, on stand: Stand) throws -> Mailbox<String>? {
    if state != .unclaimed { stand.call("Claim", "someone", by: state == .theirs ? stand.other : stand.me) }
    switch state {
    case .unclaimed, .mine, .theirs: break
    case .enrolling: stand.call("EnrollStart", "left-index-finger")
    case .verifying: stand.call("VerifyStart", "any")
    case .verified:
      stand.call("VerifyStart", "any")
      try stand.send("SCAN whorl")
      try stand.hear("verify-match")
    case .stopping:
      try stand.reader.send("SET_CANCELLATION_ENABLED 0", "SLEEP 600")
      stand.call("VerifyStart", "any")
      usleep(50_000)
      let stop = stand.me.start("VerifyStop")
      usleep(100_000)
      return stop
    case .removed:
      try stand.reader.send("UNPLUG")
      usleep(100_000)
    case .asleep: try stand.logind.sleep()
    }
    return nil
  }

  @Test(arguments: kinds) func `every poor scan, while verifying and enrolling`(kind: VirtualReader.Kind) throws {
    try compareDaemons(kind) { stand in
      try stand.claimAndEnroll()
      try stand.verify(after: "RETRY 0", "RETRY 1", "RETRY 2", "RETRY 3", "SCAN whorl")
      stand.call("EnrollStart", "left-thumb")
      // Stop early on the virtual image driver, which misbehaves after a retry in the middle of an enrolment.
      for command in ["RETRY 0", "SCAN arch", "RETRY 1", "RETRY 2", "RETRY 3"].prefix(kind == .image ? 3 : 5) {
        try stand.send(command)
        try stand.hear("EnrollStatus")
        usleep(150_000)
      }
      stand.call("EnrollStop")
      try stand.hearRest()
    }
  }

  @Test(arguments: errors) func `every error of libfprint, at every stage`(code: Int) throws {
    try compareDaemons(.identifying) { stand in
      try stand.claimAndEnroll()
      // Only these errors end a verification. whorld goes on after the others, which RecoveryTests covers.
      if (7...9).contains(code) { try stand.verify(after: "ERROR \(code)") }
      try stand.verify(after: "SCAN whorl")
      for commands in [["ERROR \(code)"], ["SCAN new", "SCAN new", "ERROR \(code)"]] {
        stand.call("EnrollStart", "left-thumb")
        for command in commands {
          try stand.send(command)
          try stand.hear("EnrollStatus")
        }
        stand.call("EnrollStop")
        try stand.hearRest()
        if code == 257 { return }
      }
      try stand.reader.send("SET_KEEP_ALIVE 1", "ERROR \(code)")
      stand.call("DeleteEnrolledFinger", "right-index-finger")
      stand.call("ListEnrolledFingers", "someone")
      try stand.reader.send("ERROR \(code)")
      stand.call("Release")
    }
  }

  @Test(arguments: ["verify", "enroll", "setusername", "verify enroll"])
  func `every method, with a polkit action denied`(actions: String) throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      stand.polkit.change { $0.denied = Set(actions.split(separator: " ").map(String.init)) }
      for method in Self.methods + [
        ["Claim", ""], ["Release"], ["Claim", "root"], ["Release"], ["Claim", "someone"],
      ] {
        stand.note("\(method) -> " + stand.me.start(method[0], Array(method.dropFirst())).wait())
      }
    }
  }

  @Test(arguments: ["verify", "enroll", "setusername"]) func `a slow answer from polkit holds up no other call`(
    action: String
  ) throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      stand.call("Release")
      stand.polkit.change { $0.slow = [action] }
      let slow = stand.other.start(action == "enroll" ? "DeleteEnrolledFingers" : "Claim", ["someone"])
      try eventually("the question to polkit") { stand.polkit.slowChecks == 1 }
      stand.polkit.change { $0.slow = [] }
      stand.call("ListEnrolledFingers", "someone")
      stand.call("Claim", "")
      stand.polkit.answerSlowChecks()
      stand.note("the slow call -> " + slow.wait())
      stand.call("Release")
      stand.call("ListEnrolledFingers", "someone")
    }
  }

  @Test(arguments: ["VerifyStart", "EnrollStart", "GetAll"]) func `a client that vanishes loses its claim`(
    method: String
  ) throws {
    try compareDaemons(inOrder: false) { stand in
      try stand.claimAndEnroll()
      stand.call("Release")
      stand.call("Claim", "someone", by: stand.other)
      if method != "GetAll" { stand.call(method, method == "VerifyStart" ? "any" : "left-thumb", by: stand.other) }
      stand.other.bus.close()
      try eventually("the claim's release") { try stand.me.call("Claim", "someone") == "ok" }
      try stand.hearRest()
      try stand.verify(after: "SCAN whorl")
    }
  }

  @Test func `an unwritable store fails an enrolment and a deletion, and keeps the print`() throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      try stand.sandbox.must("mount -o remount,ro /var/lib/fprint")
      try stand.enroll("left-thumb", with: "arch")
      stand.call("DeleteEnrolledFinger", "right-index-finger")
      stand.call("DeleteEnrolledFingers2")
      try stand.verify(after: "SCAN whorl")
    }
  }

  @Test(arguments: ["VerifyStart", "EnrollStart"]) func `unplugging ends a scan, and the device goes with the claim`(
    method: String
  ) throws {
    try compareDaemons { stand in
      try stand.claimAndEnroll()
      stand.call(method, method == "VerifyStart" ? "any" : "left-thumb")
      try stand.send("UNPLUG")
      // Send fprintd's driver an error, since the virtual driver notices an unplug only when it next has something
      // to do.
      if stand.server == .fprintd { try stand.reader.send("ERROR 0") }
      try stand.hear("Status")
      stand.call("Release")
      try stand.hear("InterfacesRemoved")
      stand.call("GetDevices", on: BusClient.manager)
      stand.call("GetDefaultDevice", on: BusClient.manager)
    }
  }

  @Test func `sleep waits for the reader, and ends an enrolment`() throws {
    try compareDaemons { stand in
      stand.call("Claim", "")
      stand.call("EnrollStart", "left-thumb")
      try stand.waitForReader()
      try stand.logind.sleep()
      try stand.hear("EnrollStatus")
      try stand.logind.wake()
      stand.call("EnrollStop")
      try stand.enroll()
    }
  }
}
