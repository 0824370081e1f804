import Foundation
import Rig
import Testing
import WhorlSystem

/// The cases in which the D-Bus door follows Whorl's rules, and so differs from fprintd.
@Suite(.sandboxed) struct BusDoorTests {
  private func stand(_ kind: VirtualReader.Kind = .verifying) throws -> Stand {
    let stand = try Stand(.whorld, kind, settings: "")
    stand.call("Claim", "alice")
    try stand.enroll(with: "alice")
    return stand
  }

  @Test func `fprintd's own tools and PAM module work, and share the one lockout`() throws {
    let stand = try Stand(.whorld, .verifying, settings: "")
    func run(_ command: String, touches: [String]) throws -> (status: Int32, output: String) {
      let tool = try stand.sandbox.start(command, as: "alice")
      for touch in touches {
        try stand.send("SCAN " + touch)
        try stand.hear("Status")
      }
      return try tool.finish()
    }
    #expect(try run("fprintd-enroll", touches: Array(repeating: "alice", count: 5)).output.contains("enroll-completed"))
    #expect(try run("fprintd-list alice", touches: []).output.contains("#0: right-index-finger"))
    #expect(try run("fprintd-verify", touches: ["alice"]).status == 0)
    #expect(try run("fprintd-verify", touches: ["x"]).status == 1)

    try stand.sandbox.write("auth required pam_fprintd.so", to: "/etc/pam.d/test")
    let pam = "whorl-test-host pam test alice"
    #expect(try run(pam, touches: ["alice"]).output.contains("result: PAM_SUCCESS"))
    #expect(try run(pam, touches: ["x", "x", "x"]).output.contains("result: PAM_MAXTRIES"))
    #expect(try run(pam, touches: ["x", "x"]).output.contains("result: PAM_AUTHINFO_UNAVAIL"))
    #expect(try run(pam, touches: []).output.contains("result: PAM_AUTHINFO_UNAVAIL"))
    try stand.daemon.expect("To lift the lock, run: whorl unlock")
    #expect(try run("whorl status", touches: []).output.contains("whorl unlock"))
    try stand.sandbox.must("whorl unlock", as: "alice", input: "alice-secret\n")
    #expect(try run(pam, touches: ["alice"]).output.contains("result: PAM_SUCCESS"))
    #expect(try run("fprintd-delete alice", touches: []).status == 0 && stand.sandbox.must("ls /var/lib/fprint") == "")
  }

  @Test(arguments: [VirtualReader.Kind.verifying] + (testData == nil ? [] : [.image]))
  func `prints work after switching, in both directions`(kind: VirtualReader.Kind) throws {
    var store: String?
    for (server, finger, image) in [
      (Stand.Server.fprintd, "left-thumb", "whorl"), (.whorld, "right-thumb", "arch"), (.fprintd, "", ""),
    ] {
      let stand = try Stand(server, kind)
      if let store { try stand.sandbox.must("base64 -d | tar -C /var/lib/fprint -xz", input: store) }
      stand.call("Claim", "alice")
      if !finger.isEmpty { try stand.enroll(finger, with: image) }
      try stand.verify("left-thumb", after: "SCAN whorl")
      if store != nil { try stand.verify("right-thumb", after: "SCAN arch") }
      #expect(stand.transcript.count { $0.contains("verify-match") } == (store == nil ? 1 : 2))
      store = try stand.sandbox.must("tar -C /var/lib/fprint -cz . | base64")
    }
  }

  @Test func `a locker's claim lasts through another prompt, the lid, sleep and a reader that returns, with no error`()
    throws
  {
    let sandbox = try Sandbox()
    let address = try sandbox.startBus()
    let polkit = try MockPolkit(on: address)
    let logind = try MockLogind(on: address)
    let laptop = try Laptop(nil, in: sandbox)
    let locker = try BusClient(on: address)
    #expect(try locker.call("Claim", "alice") == "ok" && locker.call("VerifyStart", "any") == "ok")

    let sudo = try laptop.sudo().expect(invitation)
    try sandbox.must("whorl sim match")
    #expect(try sudo.becameRoot())

    try logind.change { $0.lidIsShut = true }
    try sandbox.must("sleep 2.5; whorl sim unplug")
    try logind.sleep()
    try logind.wake()
    try logind.change { $0.lidIsShut = false }
    try sandbox.must("sleep 4; whorl sim plug; whorl sim error; whorl sim match")
    let signals = try locker.expect("VerifyStatus").filter {
      !$0.hasPrefix("Properties") && !$0.hasPrefix("InterfacesAdded")
    }
    #expect(
      signals == [
        "VerifyFingerSelected right-index-finger", "VerifyFingerMatched right-index-finger",
        "VerifyStatus verify-match true",
      ])
    #expect(try locker.call("VerifyStop") == "ok" && locker.call("Release") == "ok" && polkit.slowChecks == 0)

    try sandbox.must("whorl sim unplug")
    #expect(try laptop.obstacle() == "noReader")
  }

  @Test func `a reader that is plugged in later is announced`() throws {
    let sandbox = try Sandbox()
    let address = try sandbox.startBus()
    let laptop = try Laptop(nil, in: sandbox)
    let client = try BusClient(on: address)
    try laptop.sandbox.must("whorl sim unplug")
    try client.expect("InterfacesRemoved /net/reactivated/Fprint/Device/0")
    #expect(try client.call("GetDefaultDevice", on: BusClient.manager) == "NoSuchDevice")
    try laptop.sandbox.must("whorl sim plug")
    try client.expect("InterfacesAdded /net/reactivated/Fprint/Device/1")
  }

  @Test func `while logind does not answer, no scan starts on the bus`() throws {
    let stand = try stand()
    try stand.logind.change { $0.isFrozen = true }
    #expect(stand.call("VerifyStart", "any") == "NoEnrolledPrints")
  }

  @Test func `a hot reader pauses a scan on the bus`() throws {
    let stand = try stand()
    stand.call("VerifyStart", "any")
    try stand.send("ERROR 257")
    try stand.daemon.expect("cooling down")
    try stand.send("SCAN alice")
    #expect(try stand.me.expect("VerifyStatus").last == "VerifyStatus verify-match true")
  }

  @Test func `a finger cannot answer polkit's question about changing fingers`() throws {
    let laptop = try Laptop(.verifying, in: .withPolkit())
    let script = "pkttyagent --process $$ --notify-fd 3 3>~/ready </dev/tty & sleep 1; exec fprintd-delete alice"
    let delete = try laptop.sandbox.start(script, as: "alice", onTerminal: true).expect("Password")
    try laptop.daemon.expect("This takes your password, not a finger")
    delete.type("alice-secret\n")
    try eventually("the deletion") { try laptop.obstacle() == "noPrints" }
  }

  @Test func `nor can it earn an authorisation that polkit keeps for later`() throws {
    let stand = try stand()
    stand.polkit.change { $0.keepsAfterAsking = "tmpauthz0" }
    for _ in 0..<2 { #expect(stand.call("DeleteEnrolledFinger", "left-thumb") == "NoEnrolledPrints") }
    stand.polkit.change { $0.kept = "tmpauthz1" }
    #expect(stand.call("DeleteEnrolledFingers2") == "PermissionDenied")
    try stand.polkit.restart()
    stand.polkit.change { $0.kept = "tmpauthz0" }
    #expect(stand.call("DeleteEnrolledFingers2") == "PermissionDenied")
  }

  @Test func `a setuid host on the bus stands for its invoker, under whatever name it runs`() throws {
    let stand = try stand()
    stand.call("Release")
    try stand.sandbox.write("auth sufficient pam_fprintd.so\nauth required pam_deny.so", to: "/etc/pam.d/common-auth")
    let su = "ln -sf /bin/su ~/i3lock; ~/i3lock alice -c id"
    #expect(try stand.sandbox.run(su, as: "bob").status != 0)
    try stand.daemon.expect("another user's account")
    try stand.logind.change { $0.sessions[0].isLocked = true }
    #expect(try stand.sandbox.run(su, as: "alice").status != 0)
    try stand.daemon.expect("The screen is locked")
    try stand.logind.change { $0.sessions[0].isLocked = false }
    let own = try stand.sandbox.start(su, as: "alice")
    try stand.send("SCAN alice")
    try own.expect("uid=4001")
  }

  @Test func `pam_fprintd in the passcode's stack gets no reader`() throws {
    let stand = try stand()
    stand.call("Release")
    try stand.sandbox.write(
      "auth sufficient pam_fprintd.so\n@include common-auth\n@include common-account", to: "/etc/pam.d/whorl-passcode")
    try stand.sandbox.must("whorl unlock", as: "alice", input: "alice-secret\n")
    try stand.daemon.expect("This takes your password, not a finger")
  }

  @Test func `by default only a stray print of the very finger is deleted, and that is logged`() throws {
    let stand = try stand(.identifying)
    try stand.reader.send("INSERT windows", "INSERT reinstall")
    stand.call("EnrollStart", "left-thumb")
    for command in ["SCAN new", "ERROR 8"] {
      try stand.send(command)
      try stand.hear("EnrollStatus")
    }
    #expect(stand.transcript.last == "  EnrollStatus enroll-data-full true")
    stand.call("EnrollStop")
    try stand.enroll("left-thumb", with: "reinstall")
    try stand.daemon.expect("replaced a stray print")
    #expect(try stand.reader.send("LIST").words.sorted() == ["alice", "reinstall", "windows"])
  }

  @Test func `bad input and a flood get this interface's errors, and disturb nobody`() throws {
    let stand = try stand()
    #expect(stand.call("VerifyStart", "toe") == "InvalidFingername" && stand.call("VerifyStop") == "NoActionInProgress")
    stand.call("VerifyStart", "any")
    for name in ["../alice", "a/b", ".", String(repeating: "x", count: 100_000)] {
      #expect(try stand.other.call("ListEnrolledFingers", name) == "PermissionDenied")
    }
    stand.polkit.change { $0.slow = ["verify"] }
    let flood = (0..<100).map { _ in stand.other.start("ListEnrolledFingers", ["alice"]) }
    #expect(flood.last?.wait() == "AlreadyInUse" && stand.polkit.slowChecks <= 32)
    try stand.send("SCAN alice")
    try stand.hear("verify-match")
    stand.polkit.change { $0.slow = [] }
    #expect(try stand.sandbox.must("fprintd-list alice", as: "alice").contains("right-index-finger"))
    stand.polkit.answerSlowChecks()
  }

  @Test func `with no bus, or with the name taken, whorld runs on and says so`() throws {
    #expect(try (Laptop(nil).status()["busProblem"] as? String)?.contains("No such file") == true)
    let stand = try Stand(.fprintd, .verifying)
    let laptop = try Laptop(nil, in: stand.sandbox)
    #expect(try (laptop.status()["busProblem"] as? String)?.contains("fprintd") == true && laptop.obstacle() == nil)
    try stand.daemon.signal(SIGTERM, to: "fprintd")
    try eventually("the name being taken over") { try laptop.status()["busProblem"] is NSNull }
  }
}
