import Foundation
import Rig
import Testing
import WhorlSystem

/// Sharing the reader, losing it and getting it back.
@Suite(.sandboxed) struct ReaderTests {
  @Test func `the newest request has the reader, and the older resumes, though not on the same touch`() throws {
    let laptop = try Laptop(.verifying)
    let older = try laptop.sudo().expect(invitation)
    let newer = try laptop.startVerify()
    try older.expect("The reader is in use by /usr/bin/whorl.")
    try laptop.reader.touch("alice")
    #expect(try newer.finish().status == 0)
    // This immediate touch stands for the same finger, still on the reader. It must not count for the older request.
    try laptop.reader.touch("alice")
    try older.expect("Try again.")
    #expect(older.status == nil)
    try laptop.reader.touch("alice")
    #expect(try older.becameRoot())
  }

  @Test func `another request's touch never becomes part of a displaced enrolment`() throws {
    let laptop = try Laptop(.verifying)
    let enrolment = try laptop.sandbox.start("whorl enroll --user bob").expect("across the reader")
    #expect(try laptop.verify("alice") == 0)
    #expect(try enrolment.finish().status == 10 && laptop.obstacle(of: "bob") == "noPrints")
  }

  @Test func `a displaced prompt still takes the password`() throws {
    let laptop = try Laptop()
    let older = try laptop.sudo().expect(invitation)
    let newer = try laptop.startVerify()
    try older.expect("in use by").type("alice-secret\n")
    #expect(try older.becameRoot())
    try laptop.reader.touch("alice")
    #expect(try newer.finish().status == 0)
  }

  @Test func `a stopped client neither keeps the reader nor saves a touch for later`() throws {
    let laptop = try Laptop()
    var stopped = try laptop.startVerify()
    try stopped.signal(SIGSTOP, to: "whorl")
    #expect(try laptop.verify("alice") == 0)
    try stopped.signal(SIGCONT, to: "whorl")
    #expect(try stopped.finish().status == 6)

    stopped = try laptop.startVerify()
    try stopped.signal(SIGSTOP, to: "whorl")
    try laptop.reader.touch("alice")
    try eventually("the reader closing") { !laptop.reader.isOpen }
    try stopped.signal(SIGCONT, to: "whorl")
    #expect(try stopped.finish().status == 6)
  }

  @Test func `a waiting prompt carries on through errors, unplugging, and a reader that comes late`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.must("whorl sim unplug")
    #expect(try laptop.obstacle() == "noReader" && laptop.sandbox.run("whorl verify", as: "alice").status == 6)
    let sudo = try laptop.sudo().expect("password for alice")
    try laptop.sandbox.must("whorl sim plug")
    try sudo.expect(invitation)
    for (action, news) in [
      ("error", "failed"), ("error", "failed"), ("unplug && whorl sim plug", "No fingerprint reader"),
    ] {
      try laptop.sandbox.must("whorl sim " + action)
      try sudo.expect(news).expect(invitation)
    }
    try laptop.sandbox.must("whorl sim poor && whorl sim match")
    #expect(try sudo.becameRoot() && laptop.missesLeft() == 5)
  }

  @Test func `a cancel that never completes costs the next prompt a moment, and no restart`() throws {
    let laptop = try Laptop(.verifying)
    let stuck = try laptop.startVerify()
    try laptop.reader.send("SET_CANCELLATION_ENABLED 0", "SLEEP 600000")
    try stuck.signal(SIGKILL, to: "whorl")
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
    try laptop.daemon.expect("does not respond")
  }

  @Test(arguments: ComplianceTests.errors) func `no error of libfprint is a match or a miss, and the reader recovers`(
    code: Int
  ) throws {
    let laptop = try Laptop(.verifying)
    let verify = try laptop.startVerify()
    try laptop.reader.send("ERROR \(code)")
    #expect(try verify.finish().status != 0 && laptop.missesLeft() == 5)
    try eventually("the back-off's end") { try laptop.obstacle() == nil }
    #expect(try laptop.verify("alice") == 0)
  }

  @Test func `with several readers the one that holds the prints is used, and the configuration can choose`() throws {
    let laptop = try Laptop(.verifying, enrolled: false, prefix: VirtualReader.Kind.identifying.variable)
    try laptop.configure("reader = virtual_device")
    try laptop.enroll("alice")
    try laptop.configure("reader = with storage")
    #expect(try (laptop.status(of: "bob")["reader"] as? String)?.contains("storage") == true)
    #expect(try laptop.verify("alice") == 0)
  }

  @Test func `a reader that only verifies asks by name for the finger that matched last`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.enroll("alice", finger: "right-ring-finger", as: "ring")
    let named = try laptop.sandbox.start("whorl verify right-ring-finger", as: "alice").expect("reader")
    try laptop.reader.touch("ring")
    try named.expect("Matched right-ring-finger")
    // Wait for the file, since the daemon reports a match without waiting until the usual finger has been written.
    try eventually("the finger being noted") {
      laptop.sandbox.text("/var/lib/whorl/usual-finger/alice").contains("ring")
    }
    try laptop.restart()
    #expect(try laptop.startVerify().output.contains("Swipe your right ring finger"))
  }

  @Test func `a print from a fork of libfprint is not called damaged, and holds up no other`() throws {
    let laptop = try Laptop()
    let folder = "/var/lib/fprint/alice/virtual_device_storage/0/"
    var print = try #require(laptop.sandbox.read(folder + "7"))
    // Set the print's kind, the byte after the magic, to SDCP's. Such prints differ from the usual ones in
    // nothing else.
    print[3] = 3
    try laptop.sandbox.write(print, to: folder + "1")
    try laptop.restart()
    #expect(try (laptop.status()["fingers"] as? [String])?.count == 2 && laptop.status()["warnings"] as? [String] == [])
    let verify = try laptop.startVerify()
    try laptop.reader.send("INSERT alice", "SCAN alice")
    try verify.expect("Matched right-index-finger")
    #expect(
      try laptop.sandbox.run("whorl verify left-thumb", as: "alice").output.contains("another build of libfprint"))
  }

  @Test func `virtual readers exist only when the command line asks`() throws {
    let sandbox = try Sandbox()
    try sandbox.start("exec env \(VirtualReader.Kind.verifying.variable) /usr/libexec/whorld")
    try eventually("an answer") { try sandbox.run("whorl reader --json").status == 0 }
    #expect(try !sandbox.must("whorl reader").contains("virtual"))
    #expect(try sandbox.run("whorl sim match").output.contains("not started with --simulator"))
  }

  @Test(.needsTestData)
  func `the real matcher lets the right finger in and the other three out, while others are answered`() throws {
    let laptop = try Laptop(.image, enrolled: false)
    try laptop.enroll("alice", as: "whorl")
    try laptop.configure("max-misses = 50")
    for (image, status) in [("arch", 3), ("loop-right", 3), ("tented_arch", 3), ("whorl", 0)] {
      #expect(try laptop.verify(image) == Int32(status), "\(image)")
    }

    let folder = "/var/lib/fprint/alice/virtual_image/0"
    try laptop.sandbox.must("for n in 1 2 3 4 5 6 8 9 a; do cp \(folder)/7 \(folder)/$n; done")
    let verify = try laptop.startVerify()
    try laptop.reader.touch("loop-right")
    var answers = 0
    while verify.status == nil {
      _ = try laptop.status(of: "bob")
      answers += verify.status == nil ? 1 : 0
    }
    #expect(verify.status == 3 && answers >= 3)
  }
}
