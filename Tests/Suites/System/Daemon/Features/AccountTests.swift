import Foundation
import Rig
import Testing
import WhorlSystem

/// Accounts that are renamed, deleted and made again, with the real usermod, userdel and useradd.
@Suite(.sandboxed) struct AccountTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop(nil)
    try laptop.store("current", "biometry-current-set")
    try laptop.store("open", "none")
  }

  private func rename(_ old: String = "alice", to new: String) throws {
    try sandbox.must("usermod -l \(new) -d /home/\(new) -m \(old) && groupmod -n \(new) \(old)")
  }

  private func addAlice(uid: Int) throws {
    try sandbox.must("rm -rf /home/alice; useradd -m -U -u \(uid) alice && echo alice:new-secret | chpasswd -c SHA512")
  }

  private func checksums() throws -> String {
    try sandbox.must("find /var/lib/fprint /var/lib/whorl/vault -type f | sort | xargs sha256sum")
  }

  /// Checks that the user's data still works. One secret is tied to the current set of fingers, so reading it also
  /// shows that the prints and their enrolment token are intact.
  private func expectAllToWork(for user: String) throws {
    try sandbox.openVault(of: user, typing: "alice-secret")
    let get = try sandbox.start("whorl secret get current", as: user, onTerminal: true)
    try sandbox.must("whorl sim match")
    try get.expect("value of current")
    #expect(try sandbox.must("whorl secret get open", as: user) == "value of open")
  }

  private func expectNothingToBeUsed(by user: String, advice: String) throws {
    let before = try checksums()
    let commands = [
      "verify", "secret get open", "secret list", "secret delete open", "secret set new </etc/hosts", "vault open",
      "delete --all",
      "enroll",
    ]
    for command in commands {
      let (status, output) = try sandbox.run("whorl " + command, as: user)
      #expect(status != 0 && output.contains(advice), "\(command)")
    }
    #expect(try sandbox.must("whorl status", as: user).contains(advice) && checksums() == before)
    let report = try sandbox.run("whorl doctor", as: user).output
    #expect(report.contains("whorl account move OLD NEW") && !report.contains(user))
  }

  @Test func `a renamed account uses nothing until root has handed its data over`() throws {
    try rename(to: "carol")
    try expectNothingToBeUsed(by: "carol", advice: "sudo whorl account move alice carol")
    #expect(try sandbox.run("whorl account move alice carol", as: "carol").output.contains("Only root"))
    #expect(try sandbox.must("whorl account").contains("uid 4001, fingers: 1, secrets: 2, keys: 0; not used"))
    try sandbox.must("whorl account move alice carol")
    try expectAllToWork(for: "carol")
    #expect(try sandbox.must("find /var/lib/fprint /var/lib/whorl -name alice") == "")
  }

  @Test func `a newcomer with an old name inherits nothing, and the password still works`() throws {
    try sandbox.must("rm /etc/shadow-maint/userdel-post.d/whorl; userdel alice")
    try addAlice(uid: 4005)
    try expectNothingToBeUsed(by: "alice", advice: "sudo whorl account delete alice")
    let sudo = try laptop.sudo().expect("password for alice")
    sudo.type("new-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains("reader"))

    try sandbox.must("whorl account delete alice --yes")
    #expect(try laptop.obstacle() == "noPrints" && sandbox.must("whorl secret list", as: "alice") == "")
    #expect(try sandbox.must("whorl account --json") == "{\"accounts\": []}\n")
  }

  @Test func `root can confirm that an account whose uid has changed is the same`() throws {
    try sandbox.must("usermod -u 4005 alice")
    #expect(try laptop.obstacle() == "accountChanged")
    try sandbox.must("whorl account move alice alice")
    try expectAllToWork(for: "alice")
  }

  @Test(arguments: [true, false])
  func `userdel sets the data aside, so even the same name and uid start afresh`(daemonRuns: Bool) throws {
    if !daemonRuns { try laptop.stop() }
    #expect(try sandbox.must("userdel alice").contains("whorl account delete alice:deleted"))
    if !daemonRuns { try laptop.restart() }
    try addAlice(uid: 4001)
    #expect(try laptop.obstacle() == "noPrints" && sandbox.must("whorl secret list", as: "alice") == "")

    try sandbox.openVault(typing: "new-secret")
    try laptop.store("own", "none")
    #expect(try sandbox.run("whorl account move alice:deleted alice").output.contains("of its own"))
    #expect(try sandbox.run("whorl account move alice bob").output.contains("in use"))
    #expect(try sandbox.run("whorl account delete ../.. --yes").output.contains("nothing is stored"))
    try sandbox.must("whorl account move alice:deleted bob")
    #expect(try laptop.obstacle(of: "bob") == "dueAfterChange")
    try sandbox.must("whorl unlock", as: "bob", input: "bob-secret\n")
    #expect(try sandbox.run("whorl secret get open", as: "bob").status == 12)
    try sandbox.openVault(of: "bob", typing: "bob-secret", "alice-secret")
    try laptop.reboot()
    try sandbox.openVault(of: "bob")
    try expectAllToWork(for: "bob")
  }

  @Test func `every account is listed, however many there are`() throws {
    try sandbox.must("cd /var/lib/fprint; for n in $(seq 450); do cp -a alice user$n; done")
    #expect(try sandbox.must("whorl account list").lines.count { $0.contains("fingers: 1") } == 451)
  }

  @Test func `a scan that outlasts its account opens no successor`() throws {
    try laptop.setStack("auth required pam_whorl.so", of: "gdm-fingerprint")
    let greeter = try laptop.pam("gdm-fingerprint", as: "root").expect("info: ")
    try sandbox.must("userdel alice")
    try addAlice(uid: 4001)
    try sandbox.must("whorl sim match")
    #expect(try greeter.result() == "PAM_AUTHINFO_UNAVAIL")
  }

  @Test func `data with no record goes to the account that has its name when the daemon starts`() throws {
    try laptop.stop()
    try sandbox.must("rm -r /var/lib/whorl/accounts")
    try laptop.restart()
    try eventually("the record") { sandbox.text("/var/lib/whorl/accounts/alice").contains("uid 4001") }
    try expectAllToWork(for: "alice")
  }

  @Test func `a move or a setting aside that is killed at any step loses nothing`() throws {
    var name = "alice"
    var kills = 0
    for round in 1...rounds(10, long: 200) {
      var random = Seeded(round)
      let call = random.pick(["rename", "fsync", "unlink"])
      let new = "user\(round)"
      var source = name
      try rename(name, to: new)
      if round % 2 == 0 {
        let kill = "inject=\(call == "unlink" ? "rename" : call):signal=KILL:when=\(1 + random.below(5))"
        try laptop.stop()
        try sandbox.run("strace -f -o /dev/null -e \(kill) whorl account set-aside \(name)")
        try laptop.restart()
        if try sandbox.must("whorl account").contains(name + ":deleted") { source += ":deleted" }
      }

      // Pick the step to kill by its path, not by a count: strace counts calls per thread, and each step has its
      // own thread.
      let folder = random.pick(["whorl/accounts", "whorl/enrolment", "whorl/vault/users/" + new, "fprint"])
      let kill = "-P /var/lib/\(folder) -e inject=fsync:signal=KILL:when=\(1 + random.below(2))"
      let killer = try sandbox.start("exec strace -f -o /dev/null \(kill) -p $(pidof whorld)").expect("attached")
      let status = try sandbox.run("whorl account move \(source) \(new)").status
      try sandbox.run("kill -9 $(pidof whorld)")
      try killer.finish()
      try laptop.daemon.finish()
      try laptop.restart()
      kills += status == 0 ? 0 : 1
      if try sandbox.must("whorl account").contains("not used") {
        try sandbox.must("whorl account move \(source) \(new)")
      }
      try expectAllToWork(for: new)
      name = new
    }
    #expect(kills >= 3)
  }
}
