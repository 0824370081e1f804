import Foundation
import Rig
import Testing

/// A lock screen's scan ends with its screen. DesktopTests has the real lock screens; here a test host sets the order of
/// events, which they leave to chance.
@Suite(.sandboxed) struct LockScreenTests {
  private func startGreeter(on laptop: Laptop, before: String = "") throws -> Program {
    try laptop.setStack(before, "@include common-auth", of: "kde")
    try laptop.setStack("auth required pam_whorl.so", of: "kde-fingerprint")
    return try laptop.sandbox.start("exec whorl-test-host greeter alice", as: "alice")
  }

  private func waitForFingerStackToEnd(in greeter: Program) throws {
    // Allow only 10 s, because the module's heartbeat would end the stack anyway after 15 s.
    try eventually("the finger's stack ending:\n\(greeter.output)", within: 10) {
      greeter.output.contains("kde-fingerprint: PAM_AUTHINFO_UNAVAIL")
    }
  }

  @Test(arguments: [["kde", "kde-fingerprint"], ["kde-fingerprint", "kde"]], [false, true])
  func `the password ends the finger's wait, whichever started first`(order: [String], isFrozen: Bool) throws {
    let laptop = try Laptop()
    let greeter = try startGreeter(on: laptop)
    for service in order {
      greeter.type("start \(service)\n")
      try greeter.expect(service == "kde" ? "kde asks" : "kde-fingerprint says")
    }
    if isFrozen { try laptop.daemon.signal(SIGSTOP, to: "whorld") }
    greeter.type("type alice-secret\n")
    try greeter.expect("kde: PAM_SUCCESS")
    try waitForFingerStackToEnd(in: greeter)
  }

  @Test func `it does so too if the daemon was away when the password's stack started`() throws {
    let laptop = try Laptop()
    try laptop.stop()
    let greeter = try startGreeter(on: laptop)
    greeter.type("start kde\n")
    try greeter.expect("kde asks")
    try laptop.restart()
    greeter.type("start kde-fingerprint\n")
    try greeter.expect("kde-fingerprint says").type("type alice-secret\n")
    try waitForFingerStackToEnd(in: greeter)
  }

  @Test func `a finger's stack that starts after the password has opened the screen does not wait`() throws {
    let laptop = try Laptop()
    let greeter = try startGreeter(on: laptop)
    greeter.type("start kde\ntype alice-secret\n")
    try greeter.expect("kde: PAM_SUCCESS").type("start kde-fingerprint\n")
    try waitForFingerStackToEnd(in: greeter)
    #expect(!greeter.output.contains("says"))
  }

  @Test func `a match is no wrong password, even if the daemon was away when the password's stack started`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.stop()
    let greeter = try startGreeter(on: laptop)
    greeter.type("start kde\n")
    try greeter.expect("kde asks")
    try laptop.restart()
    greeter.type("start kde-fingerprint\n")
    try greeter.expect("kde-fingerprint says")
    try laptop.reader.touch("alice")
    try greeter.expect("kde-fingerprint: PAM_SUCCESS").type("cancel\n")
    try greeter.expect("kde: PAM_CONV_ERR")
  }

  @Test func `a wrong password keeps its delay, until the screen opens`() throws {
    let laptop = try Laptop()
    // The failure delay of 600 s would outlast the test unless the match ends it. It begins while no other stack
    // is running.
    let greeter = try startGreeter(on: laptop, before: "auth required pam_faildelay.so delay=600000000")
    greeter.type("start kde\ntype wrong\n")
    try greeter.expect("kde asks")
    sleep(1)
    greeter.type("start kde-fingerprint\n")
    try greeter.expect("kde-fingerprint says")
    try laptop.reader.touch("stranger")
    try greeter.expect("No match")
    sleep(1)
    #expect(!greeter.output.contains("kde: "))
    try laptop.reader.touch("alice")
    try greeter.expect("not sleeping").expect("kde: PAM_AUTH_ERR")
  }

  @Test func `misses in a locker bring no delay that would hold up the password`() throws {
    let laptop = try Laptop()
    try laptop.setStack("auth required pam_faildelay.so delay=600000000", "@include common-auth", of: "swaylock")
    let locker = try laptop.pam("swaylock", "--repeat 2")
    try locker.expect("prompt:").type("\n")
    for _ in 0..<3 {
      try laptop.reader.touch("stranger")
      try locker.expect("No match")
    }
    try locker.expect("result: PAM_CONV_ERR").expect("prompt:").type("wrong\n")
    sleep(2)
    #expect(!locker.output.contains("round 1"))
  }

  @Test func `after a match the cancelled prompt ends with no delay, before any password module`() throws {
    let laptop = try Laptop()
    let greeter = try startGreeter(on: laptop, before: "auth required pam_faildelay.so delay=600000000")
    greeter.type("start kde\n")
    try greeter.expect("kde asks").type("start kde-fingerprint\n")
    try greeter.expect("kde-fingerprint says")
    try laptop.reader.touch("alice")
    try greeter.expect("kde-fingerprint: PAM_SUCCESS").type("cancel\n")
    try greeter.expect("not sleeping").expect("kde: PAM_CONV_ERR")
  }

  @Test func `a password clears the misses that came while its prompt was open`() throws {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: "gdm-password")
    let prompt = try laptop.pam("gdm-password", as: "root").expect("prompt: ")
    try laptop.lockOut()
    prompt.type("alice-secret\n")
    #expect(try prompt.result() == "PAM_SUCCESS")
    try laptop.waitUntilUnlocked()
  }

  @Test func `a lockout gives one message in GDM, which holds the password back for each`() throws {
    let laptop = try Laptop()
    try laptop.setStack("auth required pam_whorl.so", of: "gdm-fingerprint")
    try laptop.lockOut()
    var worker = try laptop.pam("gdm-fingerprint", as: "root", "--seat seat0")
    #expect(try worker.result() == "PAM_MAXTRIES" && !worker.output.contains("error: "))

    try laptop.sandbox.must("whorl unlock --user alice && whorl lock --user alice")
    worker = try laptop.pam("gdm-fingerprint", as: "root", "--seat seat0")
    #expect(try worker.result() == "PAM_AUTHINFO_UNAVAIL" && worker.output.contains("error: The fingerprint is locked"))
  }

  @Test(arguments: [true, false]) func `logind's word of an unlock ends a scan in another process`(byHint: Bool) throws
  {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try Laptop(in: sandbox)
    try logind.change { $0.sessions[0].isLocked = true }
    try laptop.setStack("auth required pam_whorl.so", of: "gdm-fingerprint")
    let worker = try laptop.pam("gdm-fingerprint", as: "root", "--seat seat0").expect("info: ")
    if byHint { try logind.change { $0.sessions[0].isLocked = false } } else { logind.askToUnlock() }
    #expect(try worker.result() == "PAM_AUTHINFO_UNAVAIL")
    try laptop.daemon.expect("unlocked some other way")
  }
}
