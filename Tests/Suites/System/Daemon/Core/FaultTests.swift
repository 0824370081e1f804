import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

@Suite(.sandboxed) struct FaultTests {
  /// strace kills the daemon on entering a chosen system call, so the deaths fall inside the writes and not only
  /// between them.
  @Test func `kill -9 at any point loses no print or secret, and forgets no reported miss`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.sandbox.write("max-misses = 100", to: "/etc/whorl.conf")
    try laptop.restart()
    try laptop.sandbox.openVault()
    try laptop.sandbox.must("printf 0 | whorl secret set key --access none", as: "alice")
    var secret = "0"
    var finger = "alice"
    var thumb = false
    var interrupted = 0
    for round in 1...rounds(32, long: 1000) {
      var random = Seeded(round)
      let job = ["enroll", "delete", "miss", "store"][round % 4]
      if job == "delete", !thumb { try laptop.enroll("alice", finger: "left-thumb", as: "thumb") }
      let missesLeft = try laptop.missesLeft() ?? 0
      let call = random.pick(["write", "fsync", "rename", "fchmod", "unlink", "openat", "sendto", "close"])
      let inject = "inject=\(call):signal=KILL:when=\(1 + random.below(call == "openat" || call == "close" ? 30 : 3))"
      let killer = try laptop.sandbox.start("exec strace -f -o /dev/null -e \(inject) -p $(pidof whorld)").expect(
        "attached")

      let command =
        switch job {
        case "enroll": "whorl enroll right-index-finger --user alice"
        case "delete": "whorl delete left-thumb --user alice"
        case "miss": "whorl verify right-index-finger --user alice"
        default: "printf \(round) | whorl secret set key --user alice"
        }
      let client = try laptop.sandbox.start(command)
      try eventually("the reader or the end") { client.status != nil || client.output.contains("across") }
      for _ in 0..<(job == "enroll" ? 5 : job == "miss" ? 1 : 0) { laptop.reader.sendIfOpen("SCAN f\(round)") }
      let status = try client.finish().status
      interrupted += status == 6 ? 1 : 0
      try laptop.sandbox.run("kill -9 $(pidof whorld)")
      try killer.finish()
      try laptop.daemon.finish()
      try laptop.restart()

      let report = try laptop.status()
      let fingers = report["fingers"] as? [String] ?? []
      #expect(
        report["warnings"] as? [String] == [] && fingers.contains("right-index-finger")
          && report["available"] as? Bool == true, "round \(round)")
      thumb = fingers.contains("left-thumb")
      switch job {
      case "enroll":
        let print = String(decoding: laptop.sandbox.read(CommandTests.print) ?? [], as: UTF8.self)
        if status == 0 || print.contains("f\(round)\0") { finger = "f\(round)" }
        let verify = try laptop.sandbox.start("whorl verify right-index-finger", as: "alice").expect("across")
        try laptop.reader.touch(finger)
        #expect(try verify.finish().status == 0, "round \(round)")
      case "delete": #expect(status != 0 || !thumb, "round \(round)")
      case "miss":
        #expect(
          status != 0
            && (status == 3 ? [missesLeft - 1] : [missesLeft - 1, missesLeft]).contains(
              report["missesLeft"] as? Int ?? -1)
        )
      default:
        let value = try laptop.sandbox.must("whorl secret get key", as: "alice")
        #expect(value == String(round) || (status != 0 && value == secret), "round \(round)")
        secret = value
      }
    }
    #expect(interrupted >= 4)
  }

  /// With mode 4755 the crowd is setuid, so the kernel reports it as root, just like the other user's sudo.
  @Test(arguments: ["755", "4755"])
  func `500 slow, silent and flooding clients of one user keep nobody else out`(mode: String) throws {
    let laptop = try Laptop()
    try laptop.sandbox.must("install -m \(mode) /usr/local/bin/whorl-test-host /usr/bin/crowd")
    // Use fewer connections under a sanitizer, where the daemon is too slow to accept 500 before the PAM module
    // times out.
    let size = !isSanitized || mode == "755" ? 500 : 200
    let crowd = try laptop.sandbox.start("exec crowd crowd \(size)", as: "bob").expect("crowding")
    try laptop.daemon.expect("too many connections")
    for _ in 0..<rounds(2, long: 100) {
      var sudo = try laptop.sudo().expect(invitation)
      try laptop.reader.touch("alice")
      #expect(try sudo.becameRoot())
      try laptop.sandbox.must("whorl lock", as: "alice")
      sudo = try laptop.sudo().expect("locked")
      sudo.type("alice-secret\n")
      #expect(try sudo.becameRoot())
      try laptop.waitUntilUnlocked()
    }
    #expect(crowd.status == nil && laptop.daemon.output.lines.count { $0.contains("too many connections") } <= 11)
    crowd.closeInput()
    try eventually("bob being served again") { try laptop.sandbox.run("whorl list", as: "bob").status == 0 }
  }

  @Test func `unplugging and sleep at any stage end in no success, and lose nothing`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try Laptop(nil, in: sandbox)
    for round in 0..<rounds(12, long: 300) {
      var random = Seeded(round)
      let enrols = round % 2 == 0
      let client = try sandbox.start(enrols ? "whorl enroll --user alice" : "whorl verify --max-tries 3 --user alice")
      let touches = random.below(enrols ? 5 : 3)
      for _ in 0..<touches { try sandbox.must("whorl sim " + (enrols ? "match" : "poor")) }
      if touches == 0 { usleep(UInt32(random.below(40_000))) }
      let sleeps = random.below(2) == 0
      if sleeps { try logind.sleep() } else { try sandbox.must("whorl sim unplug") }
      #expect(try client.finish().status == 6, "round \(round): \(client.output)")
      if sleeps { try logind.wake() } else { try sandbox.must("whorl sim plug") }

      let verify = try laptop.startVerify()
      try sandbox.must("whorl sim match")
      #expect(try verify.finish().status == 0, "round \(round)")
    }
  }
}
