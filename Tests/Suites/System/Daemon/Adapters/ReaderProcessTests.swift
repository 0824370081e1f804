import Foundation
import Rig
import Testing
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// whorl-reader is killed or stopped in each of its states, and is made to send replies that no driver would.
@Suite(.sandboxed) struct ReaderProcessTests {
  private static let signals = ["KILL", "STOP"]
  private static let program = "/usr/libexec/whorl-reader"

  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(.verifying) }

  private func helper() throws -> String { try sandbox.must("pidof whorl-reader").trimmed }

  /// Sends the signal, and returns when whorld has ended that process.
  private func disturb(with signal: String, meanwhile: () throws -> Void = {}) throws {
    let pid = try helper()
    try sandbox.must("kill -\(signal) \(pid)")
    try meanwhile()
    try eventually("the helper's end") { try sandbox.run("test -e /proc/\(pid)").status != 0 }
  }

  /// Puts a shell script in the helper's place for its next start. The real program moves to `whorl-reader.real`.
  private func replaceHelper(with script: String) throws {
    try sandbox.must("mv \(Self.program) \(Self.program).real")
    try sandbox.write("#!/bin/sh\n" + script, to: Self.program, mode: 0o755)
  }

  @Test(arguments: signals) func `an idle helper is replaced, and secrets and keys are not disturbed`(signal: String)
    throws
  {
    try sandbox.openVault()
    try sandbox.must("printf value | whorl secret set token && whorl key create laptop", as: "alice")
    let daemon = try sandbox.must("pidof whorld")
    let keys = try sandbox.must("whorl key list", as: "alice")
    try sandbox.must("kill -\(signal) \(helper())")
    #expect(try sandbox.must("whorl key list", as: "alice") == keys)
    let reading = try sandbox.start("exec whorl secret get token", as: "alice", onTerminal: true).expect("Swipe")
    try laptop.reader.touch("alice")
    try reading.expect("value")
    #expect(try sandbox.must("pidof whorld") == daemon && laptop.missesLeft() == 5)
  }

  @Test(arguments: signals) func `a prompt that waits for a helper's search gets the next helper's`(signal: String)
    throws
  {
    try replaceHelper(with: "mv \(Self.program).real \(Self.program); kill -\(signal) $$")
    try disturb(with: "KILL")
    let verify = try sandbox.start("exec whorl verify", as: "alice").expect("Swipe")
    try laptop.reader.touch("alice")
    #expect(try verify.finish().status == 0)
  }

  @Test func `a prompt goes on when the helper dies while it opens the reader`() throws {
    let pid = try helper()
    try sandbox.must("kill -STOP \(pid)")
    let sudo = try laptop.sudo().expect("password for alice")
    try sandbox.must("kill -KILL \(pid)")
    try sudo.expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: signals, [false, true])
  func `a prompt that is listening resumes, and a finger that gave no result is no miss`(
    signal: String, fingerIsDown: Bool
  ) throws {
    for startPrompt in [{ try laptop.sudo() }, { try sandbox.start("exec whorl verify", as: "alice") }] {
      let prompt = try startPrompt().expect("Swipe")
      if fingerIsDown { try laptop.reader.send("FINGER 1") }
      try disturb(with: signal)
      try prompt.expect(signal == "KILL" ? "its driver has crashed" : "does not respond").expect("Swipe")
      #expect(try laptop.missesLeft() == 5)
      try laptop.reader.touch("alice")
      #expect(try prompt.finish().status == 0)
    }
  }

  @Test(arguments: signals) func `a miss counts once, though the helper never finishes its scan`(signal: String) throws
  {
    let sudo = try laptop.sudo().expect(invitation)
    // The driver reports the result at once, and then takes a minute to finish.
    try laptop.reader.reportEarly("stranger")
    try eventually("the miss") { try laptop.missesLeft() == 4 }
    try disturb(with: signal)
    try sudo.expect("failed").expect("Swipe")
    #expect(try laptop.missesLeft() == 4)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test func `a miss that the helper sent just before its death is counted`() throws {
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.daemon.signal(SIGSTOP, to: "whorld")
    try laptop.reader.touch("stranger")
    try sandbox.must("kill -KILL \(helper())")
    try laptop.daemon.signal(SIGCONT, to: "whorld")
    try eventually("the miss") { try laptop.missesLeft() == 4 }
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: signals)
  func `a helper that is lost after a match, or during a cancel, costs the next prompt nothing`(signal: String) throws {
    var verify = try laptop.startVerify()
    try laptop.reader.send("SET_CANCELLATION_ENABLED 0")
    try laptop.reader.reportEarly("alice")
    #expect(try verify.finish().status == 0)
    try disturb(with: signal)
    verify = try sandbox.start("exec whorl verify", as: "alice").expect("Swipe")
    try laptop.reader.touch("alice")
    #expect(try verify.finish().status == 0)
  }

  @Test(arguments: signals) func `an enrolment starts again, and the old print stays until it is done`(signal: String)
    throws
  {
    let old = sandbox.read(CommandTests.print)
    let enrolment = try sandbox.start("exec whorl enroll right-index-finger --user alice").expect("reader")
    try laptop.reader.touch("new")
    try enrolment.expect("1/5")
    try disturb(with: signal)
    try enrolment.expect("failed").expect("across the reader")
    #expect(old != nil && sandbox.read(CommandTests.print) == old)
    for stage in 1...5 {
      try laptop.reader.touch("new")
      try enrolment.expect("\(stage)/5")
    }
    #expect(try enrolment.finish().status == 0 && laptop.verify("new") == 0)
  }

  @Test func `the password works at once while the helper is stopped, or crashes at every start`() throws {
    try sandbox.must("kill -STOP \(helper())")
    var sudo = try laptop.sudo().expect("password for alice")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())

    try replaceHelper(with: "echo >>/run/starts; kill -SEGV $$")
    try sandbox.run("kill -KILL $(pidof whorl-reader)")
    try eventually("the reader being missed") { try laptop.obstacle() == "noReader" }
    sudo = try laptop.sudo().expect("password for alice")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && sandbox.text("/run/starts").count < 12)

    try sandbox.must("mv \(Self.program).real \(Self.program)")
    try eventually("the reader being found") { try laptop.obstacle() == nil }
    #expect(try laptop.verify("alice") == 0)
  }

  /// The scan is call 2, after the open, and is given alice's one print.
  @Test(arguments: [
    ([ReaderReply.event(call: 2, .matched(0))], true, 5),
    ([.event(call: 2, .matched(1))], false, 5),
    ([.event(call: 1, .matched(0))], false, 5),
    ([.event(call: 3, .matched(0))], false, 5),
    ([.event(call: 2, .missed(nil)), .event(call: 2, .matched(0))], false, 4),
    ([.ended(call: 2, .failed(Refusal(.screenOpened)))], false, 5),
  ]) func `a match counts only if it names a print of the running scan`(
    replies: [ReaderReply], isMatch: Bool, missesLeft: Int
  ) throws {
    let reader = FoundReader(number: 1, info: ReaderInfo(id: "virtual_device/0", name: "Scripted"))
    let answers: [[ReaderReply]] = [
      [.readers([reader])], [.ended(call: 1, .done)], [.event(call: 2, .listening)] + replies,
    ]
    for (index, messages) in answers.enumerated() {
      let frames = SecretBytes()
      for message in messages { frames.appendFrame(message) }
      try sandbox.write(Array(frames), to: "/run/answer\(index)")
    }
    try replaceHelper(
      with: """
        mv \(Self.program).real \(Self.program); touch /run/scripted
        for n in 0 1 2; do cat /run/answer$n >&0; dd bs=4096 count=1 of=/dev/null status=none; done
        """)
    try disturb(with: "KILL")
    try eventually("the scripted reader") { try laptop.status()["reader"] as? String == "Scripted" }
    let verify = try sandbox.start("exec timeout 5 whorl verify", as: "alice")
    #expect(try (verify.finish().status == 0) == isMatch && laptop.missesLeft() == missesLeft)
    #expect(laptop.daemon.output.contains("its driver sent nonsense") != isMatch)
  }

  @Test func `libfprint is in the helper alone, which ends with whorld`() throws {
    #expect(try sandbox.run("grep -E 'libfprint|libusb' /proc/$(pidof whorld)/maps").status == 1)
    try sandbox.must("grep libfprint /proc/\(helper())/maps; kill -STOP \(helper())")
    try laptop.stop(with: SIGKILL)
    try eventually("the helpers' end") { try !sandbox.processes().contains { $0.hasPrefix("whorl") } }
  }
}

@Suite(.sandboxed) struct ReaderPrivilegeTests {
  private func expectNoPrivileges(in sandbox: Sandbox) throws {
    let uid = try sandbox.must("id -u whorl-reader").trimmed
    let status = try sandbox.must("cat /proc/$(pidof whorl-reader)/status").lines.map(\.words)
    for line in [["Uid:", uid, uid, uid, uid], ["Groups:"], ["CapPrm:", "0000000000000000"], ["NoNewPrivs:", "1"]] {
      #expect(status.contains(line), "\(line)")
    }
  }

  @Test func `with no systemd, whorld starts the helper, which gives up root`() throws {
    let sandbox = try Sandbox()
    try sandbox.start("exec /usr/libexec/whorld")
    try eventually("the search's end") { try sandbox.run("whorl reader --json").status == 0 }
    try expectNoPrivileges(in: sandbox)
  }

  @Test func `the helper's user can enrol and match on a virtual reader`() throws {
    let sandbox = try Sandbox()
    try sandbox.must("chmod 1777 /run")
    let laptop = try Laptop(in: sandbox)
    #expect(try laptop.verify("alice") == 0 && laptop.verify("stranger") == 3)
    try expectNoPrivileges(in: sandbox)
  }

  @Test func `with no user of its own, the helper says so and runs no driver as root`() throws {
    let sandbox = try Sandbox()
    try sandbox.must("sed -i /^whorl-reader:/d /etc/passwd")
    try sandbox.start("exec /usr/libexec/whorld").expect("The user whorl-reader does not exist")
    try eventually("doctor naming the helper") {
      try sandbox.run("whorl doctor").output.contains("whorl-reader did not start")
    }
  }
}
