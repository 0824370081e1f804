import Foundation
import Rig
import Testing
import WhorlSystem

/// A finger opens nothing that the password would not.
@Suite(.sandboxed) struct BarredAccountTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(.verifying) }

  private func useFaillock(_ options: String = "") throws {
    try sandbox.must("mkdir -p /run/faillock /run/tally; echo nodelay >>/etc/security/faillock.conf")
    try laptop.setStack(
      "auth required pam_faillock.so preauth " + options,
      "auth [success=done conv_err=die default=ignore] pam_whorl.so",
      "auth sufficient pam_unix.so nodelay", "auth [default=die] pam_faillock.so authfail " + options)
    try laptop.setStack(
      "account required pam_faillock.so " + options, "account required pam_unix.so", "account required pam_time.so",
      of: "common-account")
  }

  private func typeWrongPassword() throws { _ = try laptop.pam("sudo", as: "root", "--answer wrong").result() }

  private func fingerReleasesSecret(after barring: () throws -> Void = {}) throws -> Bool {
    let get = try laptop.terminal("whorl secret get token")
    try eventually("the reader, or a refusal") { get.output.contains("reader") || get.status != nil }
    try barring()
    if get.status == nil { try laptop.reader.touch("alice") }
    return try get.finish().output.contains("value of token")
  }

  @Test(arguments: [
    ("chage -E 0 alice", "accountExpired", "chage -E -1 alice"),
    ("chage -d 19000 -M 10 -I 5 alice", "accountExpired", "chage -M -1 alice"),
    ("chage -d 0 alice", "passwordExpired", "chage -d 19000 alice"),
    ("chage -d 19000 -M 30 alice", "passwordExpired", "chage -M -1 alice"),
    ("echo alice:other | chpasswd -c SHA512", "dueAfterChange", "whorl unlock --user alice"),
  ]) func `an account that root has barred gets no secret by finger, even in a scan that had begun`(
    bar: String, cause: String, cure: String
  ) throws {
    try laptop.store("token", "biometry-any")
    #expect(try !fingerReleasesSecret { try sandbox.must(bar) })
    try laptop.restart()
    #expect(try laptop.obstacle() == cause && !fingerReleasesSecret())
    try sandbox.must(cure)
    #expect(try fingerReleasesSecret())
  }

  @Test func `after a reset of the password, sudo takes only the new one, and then the finger again`() throws {
    try sandbox.must("echo alice:new-secret | chpasswd -c SHA512")
    try laptop.enroll("alice", finger: "left-thumb")
    let sudo = try laptop.sudo().expect("Your password has changed")
    sudo.type("new-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains(invitation))
    try eventually("the lock being lifted") { try laptop.obstacle() == nil }
    #expect(try laptop.verify("alice") == 0)
  }

  @Test func `prints from before an upgrade work at once, and a reset after it is seen before any request`() throws {
    try laptop.stop()
    try sandbox.must("rm /var/lib/whorl/lockout/alice")
    try laptop.restart()
    try eventually("the record") { sandbox.text("/var/lib/whorl/lockout/alice").contains("enrolled") }
    let hash = try sandbox.must("getent shadow alice | cut -d : -f 2").trimmed
    try sandbox.must("echo alice:other | chpasswd -c SHA512")
    #expect(try laptop.obstacle() == "dueAfterChange")
    try sandbox.must("usermod -p '\(hash)' alice")
    #expect(try laptop.verify("alice") == 0)
  }

  @Test func `pam_faillock's lock stops the finger, and scans and misses leave its tally as it was`() throws {
    try useFaillock()
    try laptop.store("token", "biometry-any")
    for _ in 0..<2 { try typeWrongPassword() }
    let tally = sandbox.read("/run/faillock/alice")
    #expect(try laptop.verify("stranger") != 0 && laptop.obstacle() == nil && fingerReleasesSecret())
    #expect(try sandbox.read("/run/faillock/alice") == tally && laptop.failedLogins() == 2)

    #expect(try !fingerReleasesSecret(after: typeWrongPassword))
    #expect(try laptop.obstacle() == "accountLocked" && laptop.failedLogins() == 3)
    try sandbox.must("faillock --user alice --reset")
    #expect(try fingerReleasesSecret())
  }

  @Test func `the daemon reads a tally as pam_faillock does`() throws {
    try sandbox.must("mkdir -p /run/faillock /run/tally")
    var random = Seeded(1)
    var verdicts: Set<Bool> = []
    for _ in 0..<rounds(30, long: 1000) {
      let settings = ["deny = 2", "deny 4 # mine", "fail_interval=60", "unlock_time = never", "deny = x", "silent"]
      let options = [
        "deny=1", "deny=0", "unlock_time=30", "fail_interval=5000", "dir=/run/tally", "unlock_time=9999999",
      ]
      let conf = (0..<2).map { _ in random.pick(settings) }.joined(separator: "\n")
      try sandbox.write("nodelay\n" + conf, to: "/etc/security/faillock.conf")
      let rule = "auth required pam_faillock.so preauth " + random.pick(options) + " " + random.pick(options + [""])
      try laptop.setStack(rule, of: "whorl-passcode")
      let tally = (0..<random.below(6)).flatMap { _ -> [UInt8] in
        let moment = UInt64(time(nil) - random.pick([0, 5, 100, 300, 2000, 4000]))
        return [UInt8](repeating: 0, count: 54) + [random.pick([1, 1, 5, 0]), 0]
          + withUnsafeBytes(of: moment, Array.init)
      }
      try sandbox.write(tally, to: "/run/faillock/alice")
      try sandbox.write(Array(tally.dropFirst(64)), to: "/run/tally/alice")
      let isLocked = try laptop.pam("whorl-passcode", as: "root").result() != "PAM_SUCCESS"
      #expect(try (laptop.obstacle() == "accountLocked") == isLocked, "\(conf)\n\(rule)")
      verdicts.insert(isLocked)
    }
    #expect(verdicts == [true, false])
  }

  @Test func `a rule of the account stack that refuses the password refuses the finger`() throws {
    try laptop.store("token", "biometry-any")
    try laptop.setStack(
      "account required pam_listfile.so item=user sense=deny file=/run/barred onerr=succeed",
      "account required pam_exec.so /bin/touch /run/changed", of: "common-account")
    #expect(try fingerReleasesSecret())
    try sandbox.write("alice", to: "/run/barred")
    #expect(try laptop.obstacle() == "accountRefused" && sandbox.run("whorl verify", as: "alice").status == 4)
    #expect(sandbox.read("/run/changed") == nil)
  }

  @Test func `a finger does not log in to a closed eCryptfs home, and pam_ecryptfs stops nobody else's`() throws {
    try laptop.setStack(Sandbox.debianStack, "auth required pam_ecryptfs.so unwrap")
    try laptop.setStack(
      "@include common-auth", "auth optional pam_exec.so expose_authtok /bin/tee /run/token", of: "greetd")
    try sandbox.must("whorl keyring enable --unencrypted-disk", as: "alice", input: "alice-secret\n")
    let greeter = try laptop.pam("greetd", as: "root", "--answer ''").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try greeter.result() == "PAM_SUCCESS" && sandbox.text("/run/token").hasPrefix("alice-secret"))

    for (name, text) in [("auto-mount", ""), ("wrapped-passphrase", "x"), ("Private.mnt", "/home/alice")] {
      try sandbox.write(text, to: "/home/.ecryptfs/alice/.ecryptfs/" + name)
    }
    let refused = try laptop.pam("greetd", as: "root", "--answer ''")
    #expect(try refused.result() == "PAM_CONV_ERR" && refused.output.contains("to open your home folder"))
    #expect(try laptop.pam("greetd", as: "root", "--answer alice-secret").result() == "PAM_SUCCESS")
  }

  @Test func `a local account whose shadow entry is gone gets no finger`() throws {
    try sandbox.must("sed -i /^alice:/d /etc/shadow")
    #expect(try laptop.obstacle() == "passcodeNotSet")
  }
}
