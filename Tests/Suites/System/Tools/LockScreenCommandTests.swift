import Foundation
import Rig
import Testing
import WhorlSystem

/// `whorl lock-screen`, with the real i3lock. DesktopTests has the other lockers, the idle daemons and the real logind.
@Suite(.sandboxed) struct LockScreenCommandTests {
  private func laptop(in sandbox: Sandbox? = nil) throws -> Laptop {
    let laptop = try Laptop(.verifying, in: sandbox)
    try laptop.setStack("@include common-auth", of: "i3lock")
    try laptop.sandbox.startDisplay()
    return laptop
  }

  private func lock(_ laptop: Laptop, _ locker: String = "i3lock -n") throws -> Program {
    try laptop.sandbox.start(
      "export DISPLAY=:7 XDG_RUNTIME_DIR=/home/alice; exec whorl lock-screen -- " + locker, as: "alice")
  }

  private func waitForNotice(_ text: String, on laptop: Laptop) throws {
    try eventually("the notice “\(text)”") { laptop.sandbox.text("/home/alice/whorl/lock-screen").contains(text) }
  }

  private func isLocked(_ laptop: Laptop) throws -> Bool { try laptop.sandbox.processes().contains("i3lock") }

  private func waitUntilAllHaveEnded(on laptop: Laptop) throws {
    try eventually("the end of i3lock and whorl") {
      try Set(laptop.sandbox.processes()).isDisjoint(with: ["i3lock", "whorl"])
    }
  }

  private func typePassword(on laptop: Laptop) throws {
    try eventually("i3lock's grab") { try laptop.sandbox.processes().count { $0 == "i3lock" } == 2 }
    try laptop.sandbox.must("DISPLAY=:7 xdotool type alice-secret; DISPLAY=:7 xdotool key Return")
  }

  @Test(arguments: ["i3lock -n", "i3lock"]) func `a miss leaves the screen locked, and a match opens it`(locker: String)
    throws
  {
    let laptop = try laptop()
    let command = try lock(laptop, locker)
    try waitForNotice("wipe", on: laptop)
    if locker == "i3lock" { #expect(try command.finish().status == 0) } else { #expect(command.status == nil) }
    try laptop.reader.touch("stranger")
    try waitForNotice("Tries left: 4", on: laptop)
    #expect(try isLocked(laptop))
    try laptop.reader.touch("alice")
    #expect(try command.finish().status == 0)
    try waitUntilAllHaveEnded(on: laptop)
  }

  @Test func `a finger that is down as the screen locks opens nothing until it has lifted`() throws {
    let laptop = try laptop()
    let command = try lock(laptop)
    // Simulate a held finger, which gives its result at once in every scan.
    for _ in 0..<15 { try laptop.reader.send("SCAN alice") }
    #expect(try isLocked(laptop) && laptop.missesLeft() == 5)
    try eventually("a new touch opening the screen") {
      sleep(2)
      laptop.reader.sendIfOpen("SCAN alice")
      return command.status == 0
    }
  }

  @Test func `after a lockout the user is told, and the password opens the screen and lifts it`() throws {
    let laptop = try laptop()
    try laptop.configure("max-misses = 1")
    let command = try lock(laptop)
    try waitForNotice("wipe", on: laptop)
    try laptop.reader.touch("stranger")
    try command.expect("Too many misses")
    try waitForNotice("Too many misses", on: laptop)
    try typePassword(on: laptop)
    #expect(try command.finish().status == 0)
    try eventually("the lock being lifted") { try laptop.missesLeft() == 1 }
  }

  @Test(arguments: ["auth required pam_oath.so usersfile=/dev/null", "auth required pam_unix.so", ""])
  func `where a finger alone does not open the locker's stack, the locker is only run`(rule: String) throws {
    let laptop = try laptop()
    try laptop.setStack(rule.isEmpty ? "auth required pam_unix.so" : "@include common-auth\n" + rule, of: "i3lock")
    let command = try lock(laptop).expect("a touch alone will not unlock it")
    let locker = try command.process(named: "i3lock")
    #expect(!laptop.reader.isOpen && Files.text("/proc/\(locker)/environ")?.contains("WHORL_LOCK_SCREEN") == false)
  }

  @Test(arguments: [
    "echo mode.i3lock = off >/etc/whorl.conf; pkill -HUP whorld; sleep 0.5", "touch /etc/nologin", "chage -E 0 alice",
    "whorl-test-host pam i3lock alice --answer wrong",
  ]) func `a touch opens nothing once the locker's stack would refuse it`(change: String) throws {
    let laptop = try laptop()
    try laptop.sandbox.must("mkdir -p /run/faillock")
    try laptop.setStack(
      "auth requisite pam_nologin.so", "auth required pam_faillock.so preauth deny=1 nodelay",
      "auth [success=done conv_err=die default=ignore] pam_whorl.so", "auth sufficient pam_unix.so nodelay",
      "auth [default=die] pam_faillock.so authfail deny=1 nodelay", of: "i3lock")
    let command = try lock(laptop)
    try waitForNotice("wipe", on: laptop)
    try laptop.sandbox.must(change)
    laptop.reader.sendIfOpen("SCAN alice")
    try eventually("the refusal") { !laptop.sandbox.text("/home/alice/whorl/lock-screen").contains("wipe") }
    try eventually("the reader closing") { !laptop.reader.isOpen }
    #expect(try isLocked(laptop) && command.status == nil)
  }

  @Test(arguments: ["i3lock -n", "whorl lock-screen -- i3lock -n"])
  func `after a sufficient line too, Enter alone is no wrong password, and the next password opens`(command: String)
    throws
  {
    let laptop = try laptop()
    try laptop.sandbox.must("install -d /run/faillock; install -m 660 -o alice /dev/null /run/faillock/alice")
    try laptop.setStack(
      "auth required pam_faillock.so preauth nodelay", "auth sufficient pam_whorl.so max-tries=1",
      "auth sufficient pam_unix.so nodelay", "auth [default=die] pam_faillock.so authfail nodelay", of: "i3lock")
    let locker = try laptop.sandbox.start("DISPLAY=:7 exec \(command) --debug", as: "alice")
    try eventually("i3lock's grab") { try laptop.sandbox.processes().count { $0 == "i3lock" } == 2 }
    try laptop.sandbox.must("DISPLAY=:7 xdotool key Return")
    if command == "i3lock -n" { try laptop.reader.touch("stranger") }
    try locker.expect("Authentication failure")
    #expect(try laptop.failedLogins() == 0)
    try typePassword(on: laptop)
    try waitUntilAllHaveEnded(on: laptop)
  }

  @Test func `a server does not take the reader from it`() throws {
    let laptop = try laptop()
    try laptop.setStack("@include common-auth", of: "login")
    let command = try lock(laptop)
    try waitForNotice("wipe", on: laptop)
    #expect(try laptop.pam("login", "--answer ''").result() == "PAM_CONV_ERR")
    try laptop.reader.touch("alice")
    #expect(try command.finish().status == 0)
  }

  @Test func `the manual's commands still lock the screen when Whorl has been removed`() throws {
    let sandbox = try Sandbox()
    let lines = try #require(try manualExamples(in: "guides/lock-screens.md", language: "conf").first).lines
    let idleDaemons = [
      "swayidle": #"while [ $# != 0 ]; do case $1 in *lock*) sh -c "$1";; esac; shift; done"#,
      "xss-lock": #"shift 2; exec "$@""#,
    ]
    let lockers = ["swaylock", "hyprlock", "i3lock"].map { ($0, "echo locked by \($0)") }
    for (name, script) in lockers + idleDaemons.map({ ($0, $1) }) {
      try sandbox.write("#!/bin/sh\n" + script, to: "/usr/local/bin/" + name, mode: 0o755)
    }
    try sandbox.must("rm /usr/bin/whorl")
    let commands = lines.filter { $0.contains("whorl lock-screen") }.map { $0.replacing("lock_cmd = ", with: "") }
    #expect(commands.count == 3)
    for command in commands {
      let locks = try sandbox.must(command, as: "alice").lines.count { $0.hasPrefix("locked by") }
      #expect(locks == command.components(separatedBy: "whorl lock-screen").count - 1, "\(command)")
    }
  }

  @Test func `with no daemon the locker runs, and a daemon that starts later gets the finger`() throws {
    let laptop = try laptop()
    try laptop.stop()
    var command = try lock(laptop)
    try waitForNotice("Use your password", on: laptop)
    try typePassword(on: laptop)
    #expect(try command.finish().status == 0)

    command = try lock(laptop)
    try waitForNotice("Use your password", on: laptop)
    try laptop.restart()
    try waitForNotice("wipe", on: laptop)
    try laptop.reader.touch("alice")
    #expect(try command.finish().status == 0)
  }

  @Test func `if every process of the command is killed, the locker stays and takes the password`() throws {
    let laptop = try laptop()
    let command = try lock(laptop)
    try waitForNotice("wipe", on: laptop)
    for pid in command.descendants where Files.text("/proc/\(pid)/comm") == "whorl\n" { kill(pid, SIGKILL) }
    try eventually("the reader closing") { !laptop.reader.isOpen }
    #expect(try isLocked(laptop))
    try typePassword(on: laptop)
    try waitUntilAllHaveEnded(on: laptop)
  }

  @Test func `it pauses for the lid and for sleep, and listens again afterwards`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try laptop(in: sandbox)
    let command = try lock(laptop)
    try waitForNotice("wipe", on: laptop)
    try logind.change { $0.lidIsShut = true }
    try waitForNotice("lid", on: laptop)
    try logind.sleep()
    try logind.change { $0.lidIsShut = false }
    #expect(!laptop.reader.isOpen)
    try logind.wake()
    try waitForNotice("wipe", on: laptop)
    try laptop.reader.touch("alice")
    #expect(try command.finish().status == 0)
  }

  @Test func `a script is only run, whatever its name, and a failing locker's status is passed on`() throws {
    let laptop = try laptop()
    let script = "#!/bin/sh\ntrap 'echo signalled' USR1; echo \"$WHORL_LOCK_SCREEN:$1\" | od -c; sleep 2; exit 7"
    try laptop.sandbox.write(script, to: "/run/swaylock", mode: 0o755)
    let command = try lock(laptop, "/run/swaylock $(printf '\\351')").expect("not a locker that Whorl can open")
    try eventually("the script's end") {
      #expect(!laptop.reader.isOpen)
      return command.status != nil
    }
    #expect(command.status == 7 && command.output.contains(": 351") && !command.output.contains("signalled"))

    #expect(try laptop.sandbox.run("whorl lock-screen i3lock --nofork", as: "alice").status == 1)
    #expect(try laptop.sandbox.run("whorl --json lock-screen --user alice -- true", as: "alice").status == 0)
    #expect(try laptop.sandbox.run("whorl lock-screen --", as: "alice").status == 2)
    let console = try laptop.terminal("exec whorl lock-screen -- sh -c 'trap \"\" INT; echo locked; read x; exit 9'")
    try console.expect("locked\r").type("\u{3}\n")
    #expect(try console.finish().status == 9)
    let missing = try laptop.sandbox.run("whorl lock-screen -- swaylokc", as: "alice")
    #expect(missing.status == 127 && missing.output.contains("The screen is not locked"))
  }

  @Test func `under it the module starts no scan, and Enter alone is no wrong password`() throws {
    let laptop = try Laptop()
    try laptop.setStack(
      "auth required pam_faildelay.so delay=600000000", "@include common-auth", of: "swaylock")
    try laptop.lockOut()
    let locker = try laptop.sandbox.start(
      "WHORL_LOCK_SCREEN=1 exec whorl-test-host pam swaylock alice --repeat 2", as: "alice")
    try locker.expect("prompt: Too many misses").type("\nalice-secret\n")
    try locker.expect("PAM_CONV_ERR").expect("result: PAM_SUCCESS")
    try laptop.waitUntilUnlocked()
    let second = try laptop.sandbox.run(
      "WHORL_LOCK_SCREEN=1 whorl-test-host pam swaylock alice --answer ''", as: "alice")
    #expect(second.output.contains("PAM_CONV_ERR") && !second.output.contains("info: "))
  }

  @Test func `under xss-lock the machine may sleep once the screen is locked, and a touch opens it on waking`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try laptop(in: sandbox)
    try sandbox.start(
      "DISPLAY=:7 XDG_RUNTIME_DIR=/home/alice exec xss-lock -l -- whorl lock-screen -- i3lock -n", as: "alice")
    try eventually("the inhibitors of whorld and xss-lock") { logind.inhibitorCount == 2 }
    try logind.sleep()
    #expect(try isLocked(laptop))
    try logind.wake()
    try waitForNotice("wipe", on: laptop)
    try laptop.reader.touch("alice")
    try waitUntilAllHaveEnded(on: laptop)
  }
}
