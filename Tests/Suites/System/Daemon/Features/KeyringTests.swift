import Foundation
import Rig
import Testing
import WhorlSystem

/// Who gets the kept password, and when. pam_exec stands where a keyring's module would; DesktopTests has the real ones.
@Suite(.sandboxed) struct KeyringTests {
  private static let probe = "auth optional pam_exec.so quiet expose_authtok /usr/bin/tee /run/probe/token"

  private func laptop(in sandbox: Sandbox? = nil) throws -> Laptop {
    let laptop = try Laptop(nil, in: sandbox)
    try laptop.sandbox.must("install -d -m 777 /run/probe")
    try enable(on: laptop)
    return laptop
  }

  private func enable(on laptop: Laptop) throws {
    try laptop.sandbox.must("whorl keyring enable --unencrypted-disk", as: "alice", input: "alice-secret\n")
  }

  private func state(on laptop: Laptop) throws -> String? { try laptop.status()["keyring"] as? String }

  /// Logs in by finger, and returns the password that the modules after the match are given. If they get none, pam_exec
  /// prompts for one, and the result is the host's answer, `asked`.
  private func token(
    on laptop: Laptop, service: String = "gdm-fingerprint", as caller: String = "root", finger: String = "",
    prefix: String = "", after: String = ""
  ) throws -> String {
    try laptop.setStack("auth required pam_whorl.so mode=finger-only", Self.probe, after, of: service)
    try laptop.sandbox.must("rm -f /run/probe/token")
    let host = try laptop.sandbox.start("\(prefix) whorl-test-host pam \(service) alice --answer asked", as: caller)
    try laptop.sandbox.must("whorl sim match " + finger)
    try host.finish()
    return String(laptop.sandbox.text("/run/probe/token").prefix { $0 != "\0" })
  }

  @Test func `it is off until the user gives the password and accepts an unencrypted disk`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.must("install -d -m 777 /run/probe")
    var attempt = try laptop.sandbox.run("whorl keyring enable", as: "alice", input: "alice-secret\n")
    #expect(attempt.status == 1 && attempt.output.contains("add --unencrypted-disk"))
    attempt = try laptop.sandbox.run("whorl keyring enable --unencrypted-disk --user alice", input: "wrong\n")
    #expect(attempt.status == 3 && attempt.output.lines.count == 6 && attempt.output.contains("thief"))
    attempt = try laptop.sandbox.run("whorl keyring enable --unencrypted-disk", as: "bob", input: "bob-secret\n")
    #expect(attempt.status == 5)
    #expect(try state(on: laptop) == "off" && token(on: laptop) == "asked")

    try enable(on: laptop)
    try laptop.restart()
    #expect(try state(on: laptop) == "ready" && token(on: laptop) == "alice-secret")
    try laptop.daemon.expect("release login password: success user=alice")
    #expect(try laptop.sandbox.run("grep -r alice-secret /var/lib/whorl").status == 1)
    #expect(try laptop.sandbox.must("whorl secret list", as: "alice") == "")
  }

  @Test func `only a root login host that starts a session gets it`() throws {
    let laptop = try laptop()
    for service in ["greetd", "sddm", "gdm-fingerprint"] {
      #expect(try token(on: laptop, service: service) == "alice-secret")
      #expect(try token(on: laptop, service: service, as: "alice") == "asked")
    }
    for service in ["sudo", "su", "polkit-1", "kde-fingerprint", "physlock"] {
      #expect(try token(on: laptop, service: service) == "asked")
    }
    #expect(try token(on: laptop, prefix: "GDM_SESSION_FOR_REAUTH=1") == "asked")
    #expect(try token(on: laptop, service: "greetd", prefix: "setpriv --ruid alice") == "asked")
  }

  @Test func `no greeter gets it for a user who has a desktop to unlock`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try laptop(in: sandbox)
    #expect(try token(on: laptop) == "asked")
    try logind.change { $0.callersSession = nil }
    #expect(try token(on: laptop, service: "sddm") == "alice-secret")
    try logind.change { $0.sessions[0].type = "wayland" }
    #expect(try token(on: laptop, service: "sddm") == "asked")
    #expect(try token(on: laptop, service: "greetd") == "alice-secret")
  }

  @Test(arguments: ["required pam_unix.so nodelay", "optional pam_unix.so nodelay", "required pam_exec.so /bin/true"])
  func `it never stands in for a password that a later rule could check`(rule: String) throws {
    #expect(try token(on: laptop(), after: "auth " + rule) == "asked")
  }

  @Test func `a changed password is never released, and the next one that is typed takes its place`() throws {
    let laptop = try laptop()
    try laptop.sandbox.must("cp /etc/shadow /run/shadow; echo alice:new-secret | chpasswd -c SHA512")
    // Lift the lock as root, so that the finger works again without the daemon having seen the new password.
    try laptop.sandbox.must("whorl unlock --user alice")
    #expect(try token(on: laptop) == "asked" && state(on: laptop) == "passwordChanged")
    #expect(try laptop.sandbox.run("whorl doctor --json", as: "alice").output.contains("keyring-needs-password"))
    try laptop.sandbox.must("cp /etc/shadow /run/new; cp /run/shadow /etc/shadow; whorl unlock --user alice")
    #expect(try token(on: laptop) == "asked")

    try laptop.sandbox.must("cp /run/new /etc/shadow")
    try laptop.sandbox.must("sudo -S true", as: "alice", input: "new-secret\n")
    try eventually("the renewal") { try state(on: laptop) == "ready" }
    #expect(try token(on: laptop) == "new-secret")
  }

  @Test func `a finger that root has added releases nothing until the password is typed`() throws {
    let laptop = try laptop()
    try laptop.sandbox.must("whorl sim enrolled on left-thumb --user alice")
    #expect(try state(on: laptop) == "fingerAdded" && token(on: laptop, finger: "left-thumb") == "asked")
    #expect(try token(on: laptop, finger: "right-index-finger") == "alice-secret")
    try laptop.sandbox.must("whorl unlock --user alice; whorl sim enrolled on right-index-finger --user alice")
    #expect(try token(on: laptop, finger: "right-index-finger") == "asked")

    let enrolment = try laptop.sandbox.start("whorl enroll right-thumb", as: "alice")
    enrolment.type("alice-secret\n")
    for _ in 0..<5 { try laptop.sandbox.must("whorl sim match") }
    try enrolment.expect("Enrolled")
    for finger in ["left-thumb", "right-thumb"] { #expect(try token(on: laptop, finger: finger) == "alice-secret") }
  }

  @Test func `the vault keeps no copy of a print that could outlive its deletion`() throws {
    let laptop = try Laptop()
    let size = { (path: String) in try #require(Int(laptop.sandbox.must("stat -c %s " + path).trimmed)) }
    try enable(on: laptop)
    let before = try size("/var/lib/whorl/vault/passwords/alice")
    try laptop.enroll("alice", finger: "left-thumb", as: String(repeating: "x", count: 500))
    try enable(on: laptop)
    let growth = try size("/var/lib/whorl/vault/passwords/alice") - before
    #expect(try growth > 0 && growth < size("/var/lib/fprint/alice/*/*/1") / 2)
  }

  @Test(arguments: [
    "whorl keyring disable --user alice", "whorl delete --all --user alice", "whorl disable --yes",
    "userdel -f alice; whorl account set-aside alice",
  ])
  func `each of these erases it`(command: String) throws {
    let laptop = try laptop()
    #expect(try laptop.sandbox.must("find /var/lib/whorl -path '*passwords/*'") != "")
    try laptop.sandbox.must(command)
    #expect(try laptop.sandbox.must("find /var/lib/whorl -path '*passwords/*'") == "")
  }

  @Test func `of several answers only the account's own password is kept`() throws {
    let laptop = try laptop()
    let code = "auth required pam_oath.so usersfile=/run/oath"
    try laptop.sandbox.write("HOTP alice - 3132333435363738393031323334353637383930", to: "/run/oath", mode: 0o600)
    try laptop.setStack(code, "@include common-auth", "@include common-account", of: "whorl-passcode")
    try laptop.sandbox.must(
      "whorl keyring disable; whorl keyring enable --unencrypted-disk", as: "alice", input: "755224\nalice-secret\n")
    #expect(try token(on: laptop) == "alice-secret")

    try laptop.setStack(code, "@include common-account", of: "whorl-passcode")
    let attempt = try laptop.sandbox.run("whorl keyring enable --unencrypted-disk", as: "alice", input: "287082\n")
    #expect(try attempt.output.contains("shadow entry") && token(on: laptop) == "alice-secret")
  }

  @Test(arguments: ["", "typo"]) func `a refused answer is not left for the keyring after a match`(answer: String)
    throws
  {
    let laptop = try Laptop(nil)
    try laptop.sandbox.must("install -d -m 777 /run/probe")
    try laptop.setStack(
      "auth optional pam_unix.so nodelay", "auth required pam_whorl.so mode=finger-first", Self.probe, of: "sddm")
    let host = try laptop.pam("sddm", as: "root")
    host.type(answer + "\nasked\n")
    try laptop.sandbox.must("whorl sim match")
    try host.finish()
    #expect(laptop.sandbox.text("/run/probe/token").hasPrefix("asked"))
  }
}
