import Foundation
import Rig
import Testing
import WhorlSystem

/// A vault whose password changes, is forgotten, or does not stay the same.
@Suite(.sandboxed) struct PasswordChangeTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop(nil)
    try laptop.setStack(
      "password [success=1 default=ignore] pam_unix.so sha512", "password requisite pam_deny.so",
      "password required pam_permit.so", "password optional pam_whorl.so", of: "common-password")
  }

  private func expectToOpen(with answers: String...) throws {
    try laptop.reboot()
    #expect(try laptop.run("whorl secret get open").status == 12)
    try sandbox.must("whorl vault open", as: "alice", input: answers.map { $0 + "\n" }.joined())
    #expect(try laptop.run("whorl secret get open").output == "value of open")
  }

  @Test(arguments: [true, false]) func `passwd carries the vault over`(isClosed: Bool) throws {
    try laptop.store("open", "none")
    if isClosed { try laptop.reboot() }
    #expect(try laptop.run("passwd", typing: "alice-secret", "second", "typo").status != 0)
    #expect(try laptop.run("passwd", typing: "alice-secret", "second", "second").status == 0)
    // A closed vault has to be opened first, which on a busy machine can take longer than passwd waits.
    if isClosed { try laptop.daemon.expect("carry vault over: success") }
    try expectToOpen(with: "second")

    // No copy of the key is left under the old password.
    try laptop.setPassword("third")
    try sandbox.must("rm /var/lib/whorl/vault/users/alice/*/key")
    try laptop.reboot()
    #expect(try laptop.run("whorl vault open", typing: "third", "alice-secret").status == 3)
  }

  @Test func `passwd works with the daemon frozen or gone, and doctor misses the module's line`() throws {
    try laptop.store("open", "none")
    try laptop.daemon.signal(SIGSTOP, to: "whorld")
    #expect(try laptop.run("passwd", typing: "alice-secret", "second", "second").status == 0)
    try laptop.daemon.signal(SIGCONT, to: "whorld")
    try laptop.daemon.expect("carry vault over: success")
    try laptop.stop()
    #expect(try laptop.run("passwd", typing: "second", "another", "another").status == 0)
    try expectToOpen(with: "another", "second")

    #expect(try !laptop.run("whorl doctor --json").output.contains("passwd-without-module"))
    try sandbox.must("sed -i /pam_whorl/d /etc/pam.d/common-password")
    #expect(try laptop.run("whorl doctor --json").output.contains("passwd-without-module"))
  }

  @Test func `after root's change the previous password is needed once, or never if the vault is open`() throws {
    try laptop.store("open", "none")
    try laptop.setPassword("second")
    try expectToOpen(with: "second", "alice-secret")
    try expectToOpen(with: "second")
    try laptop.setPassword("third")
    try laptop.run("sudo -S true", typing: "third")
    try laptop.daemon.expect("operation='relay password'")
    #expect(try laptop.vault() == "open")
    try expectToOpen(with: "third")
  }

  @Test func `an open vault that has missed a change says so, and takes the new password`() throws {
    try laptop.store("open", "none")
    try laptop.setPassword("second")
    #expect(try laptop.run("whorl doctor").output.contains("after a restart it would need your previous password"))
    #expect(try laptop.run("whorl vault open", typing: "alice-secret").status == 3)
    #expect(try laptop.run("whorl vault open", typing: "second").status == 0)
    #expect(try laptop.run("whorl vault open").status == 0)
    try expectToOpen(with: "second")
  }

  @Test func `on a full disk, passwd says to remember the old password`() throws {
    try laptop.store("open", "none")
    try sandbox.must("mount -o remount,size=64k /var/lib/whorl; cat /dev/zero >/var/lib/whorl/fill; true")
    let change = try laptop.run("passwd", typing: "alice-secret", "second", "second")
    #expect(change.status == 0 && change.output.contains("Remember your old password"))
    #expect(try laptop.run("whorl vault open", typing: "second").output.contains("No space"))
    try sandbox.must("mount -o remount,size=4m /var/lib/whorl")
    try expectToOpen(with: "second", "alice-secret")
  }

  @Test func `key files that are lost while the vault is open are written anew`() throws {
    try laptop.store("open", "none")
    try sandbox.must("cd /var/lib/whorl/vault/users/alice/vault-*; rm key; : >key.copy")
    #expect(try laptop.run("whorl doctor").output.contains("before a restart, run whorl vault open"))
    #expect(try laptop.run("whorl vault open", typing: "alice-secret").status == 0)
    try expectToOpen(with: "alice-secret")
  }

  @Test func `passwd carries an open vault over from a temporary password that root has set`() throws {
    try laptop.store("open", "none")
    try laptop.setPassword("temporary")
    #expect(try laptop.run("passwd", typing: "temporary", "second", "second").status == 0)
    try expectToOpen(with: "second")
  }

  @Test func `a forgotten password deletes nothing`() throws {
    try laptop.store("open", "none")
    try laptop.store("same", "none")
    try sandbox.createKey("laptop")
    #expect(try laptop.run("whorl vault reset --yes", typing: "alice-secret").output.contains("needs no reset"))
    try laptop.setPassword("second")
    try laptop.reboot()
    #expect(try laptop.run("whorl vault reset --yes", typing: "wrong").status == 3)
    #expect(try laptop.run("whorl vault reset --yes", typing: "second").status == 0)
    #expect(try laptop.run("whorl secret list; whorl key list").output == "" && laptop.vault("setAside") == "1")

    try laptop.run("printf newer | whorl secret set same --access none; whorl key create laptop")
    #expect(try laptop.run("whorl vault recover", typing: "wrong").status == 3)
    #expect(try laptop.run("whorl vault recover", typing: "alice-secret").output.contains("recovered: 3."))
    try expectToOpen(with: "second")
    #expect(try laptop.run("whorl secret get same; whorl secret get 'same (recovered)'").output == "newervalue of same")
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    try agent.expect("laptop (recovered)")
    #expect(try laptop.vault("setAside") == "0")
  }

  @Test func `a change of password that is killed at any step leaves the vault to one of the two`() throws {
    try laptop.store("open", "none")
    var password = "alice-secret"
    var kills = 0
    for call in ["fchmod", "rename", "fsync"] {
      for number in 1... {
        let new = "\(call)-\(number)"
        let wasKilled = try laptop.killDaemon(at: call, number: number) {
          try sandbox.must("passwd", as: "alice", input: "\(password)\n\(new)\n\(new)\n")
        }
        try sandbox.openVault(typing: new, password)
        #expect(try laptop.run("whorl secret get open").output == "value of open")
        password = new
        guard wasKilled else { break }
        kills += 1
      }
    }
    #expect(kills >= 8)
    try expectToOpen(with: password)
  }

  @Test func `beside a one-time code, only the password is used`() throws {
    try sandbox.write("HOTP alice - 3132333435363738393031323334353637383930", to: "/run/oath", mode: 0o600)
    try laptop.setStack(
      "auth required pam_oath.so usersfile=/run/oath", "@include common-auth", "@include common-account",
      of: "whorl-passcode")
    try sandbox.openVault(typing: "755224", "alice-secret")
    try laptop.store("open", "none")
    try expectToOpen(with: "287082", "alice-secret")
  }

  @Test func `where the code is a part of the password, the user chooses a passphrase, and nothing migrates before`()
    throws
  {
    try laptop.stop()
    try sandbox.install(store: "1")
    try sandbox.write("HOTP alice pin 3132333435363738393031323334353637383930", to: "/run/oath", mode: 0o600)
    try laptop.setStack(
      "auth required pam_oath.so usersfile=/run/oath digits=6", "@include common-account", of: "whorl-passcode")
    try laptop.restart()
    #expect(try laptop.run("whorl unlock", typing: "pin755224").status == 0)
    #expect(try sandbox.must("ls /var/lib/whorl/vault") == "codes\nitems\nkey\nkey.copy\n")

    let opening = try laptop.run("whorl vault open", typing: "pin287082", "caf\u{E9}", "typo", "caf\u{E9}", "caf\u{E9}")
    #expect(opening.status == 0 && opening.output.contains("needs a passphrase") && opening.output.contains("differ"))
    try laptop.store("open", "none")
    try expectToOpen(with: "cafe\u{301}")
    #expect(try laptop.fetch("current") == "kept")
  }

  @Test func `an account with no password has a passphrase, which only its owner changes`() throws {
    try sandbox.must("passwd -d alice")
    try sandbox.openVault(typing: "phrase", "phrase")
    try laptop.store("open", "none")
    #expect(try laptop.run("whorl vault passphrase", typing: "wrong", "mine", "mine").status == 3)
    #expect(try laptop.run("whorl vault passphrase", typing: "phrase", "next", "next").status == 0)
    try expectToOpen(with: "next")
    try sandbox.must("mv /var/lib/whorl/vault/users/alice/vault-*/key* /run")
    for action in ["open", "passphrase"] {
      #expect(try laptop.run("whorl vault " + action, typing: "mine", "mine").output.contains("missing or damaged"))
    }
    try sandbox.must("mv /run/key /run/key.copy /var/lib/whorl/vault/users/alice/vault-*")

    try laptop.setPassword("second")
    #expect(try laptop.run("whorl vault passphrase", typing: "second", "second", "second").status == 0)
    #expect(try laptop.vault("opensWith") == "password")
    try expectToOpen(with: "second")
  }
}
