import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// What opens a vault after a restart, and what does not.
@Suite(.sandboxed) struct VaultOpeningTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop(nil)
    try laptop.store("open", "none")
  }

  private func readOpenSecret() throws -> String { try laptop.run("whorl secret get open").output }

  @Test func `a rescue system's new password and new finger release nothing`() throws {
    try laptop.store("finger", "biometry-any")
    try sandbox.createKey("laptop")
    try laptop.setPassword("thief")
    try sandbox.must("whorl sim enrolled on left-thumb --user alice")
    try laptop.reboot()
    let agent = try sandbox.startAgent()

    #expect(try laptop.run("whorl unlock", typing: "thief").output.contains("previous password"))
    for name in ["open", "finger"] {
      let get = try laptop.terminal("whorl secret get " + name)
      try get.expect("Password:").type("thief\n")
      try get.expect("Previous password:").type("thief\n")
      try get.expect("does not open the vault").type("\u{3}")
      #expect(try get.finish().status == 8 && !get.output.contains("value of"))
    }
    #expect(try laptop.startSigning(with: "laptop").finish().status != 0)
    try agent.expect("no way to ask")
    #expect(try sandbox.run("whorl secret get open --user alice").status == 12)
    #expect(try laptop.run("whorl doctor --json").output.contains("vault-previous-password"))
  }

  @Test func `a backup of /var/lib opens on another machine with the password, and only with that`() throws {
    let other = try Laptop(nil, enrolled: false)
    try other.setPassword("other")
    try other.sandbox.write(Array(sandbox.must("tar -C /var/lib -c whorl fprint | base64").utf8), to: "/run/backup")
    sandbox.closeVaults()
    try other.sandbox.must("base64 -d /run/backup | tar -C /var/lib -x")
    #expect(try other.run("whorl vault open", typing: "other", "other").status == 3)
    #expect(try other.run("whorl secret get open").status == 12)
    try other.sandbox.openVault(typing: "other", "alice-secret")
    #expect(try other.run("whorl secret get open").output == "value of open")
  }

  @Test(arguments: ["sudo", "no fingers", "locker"])
  func `the first password after a boot opens it, at any prompt`(prompt: String) throws {
    if prompt == "no fingers" { try sandbox.must("whorl delete --all --user alice") }
    try laptop.setStack("@include common-auth", of: "swaylock")
    try laptop.reboot()
    #expect(try laptop.vault() == "closed" && readOpenSecret().contains("password once after a restart"))
    if prompt == "locker" {
      #expect(try laptop.pam("swaylock", "--answer alice-secret").result() == "PAM_SUCCESS")
    } else {
      let sudo = try laptop.sudo().expect("password for alice")
      sudo.type("alice-secret\n")
      #expect(try sudo.becameRoot() && sudo.output.components(separatedBy: "password for").count == 2)
    }
    try laptop.daemon.expect("operation='relay password'")
    #expect(try readOpenSecret() == "value of open")
  }

  @Test func `it stays open across a restart of the daemon, and no other user's process can read its key`() throws {
    try laptop.restart(with: SIGKILL)
    #expect(try readOpenSecret() == "value of open")
    let id = try sandbox.must("basename /var/lib/whorl/vault/users/alice/vault-*").trimmed.dropFirst("vault-".count)
    let serial = try sandbox.must("keyctl search @u user whorl:alice:\(id)").trimmed
    let key = try sandbox.must("keyctl pipe \(serial) | od -An -tx1 | tr -d ' \\n'")
    #expect(try key.count == 64 && sandbox.run("grep -r \(key) /var/lib/whorl /run").status != 0)
    // Run bob in a session keyring that links root's, as a shell has after root has run su without pam_keyinit.
    let asBob = "keyctl session - sh -c 'keyctl link @u @s; setpriv --reuid bob keyctl pipe \(serial)'"
    #expect(try sandbox.run(asBob).output.contains("Permission denied"))
    try sandbox.must("whorl disable --yes")
    #expect(try laptop.vault() == "closed")
  }

  @Test func `while it is closed a finger gives sudo, and a request takes the password and goes on`() throws {
    try laptop.store("either", "user-presence")
    try laptop.store("finger", "biometry-any")
    try laptop.reboot()
    let sudo = try laptop.sudo().expect(invitation)
    try sandbox.must("whorl sim match")
    #expect(try sudo.becameRoot() && laptop.vault() == "closed")

    let get = try laptop.terminal("whorl secret get either").expect("password once after a restart")
    try get.expect("Password:").type("wrong\n")
    try get.expect("not accepted").type("alice-secret\n")
    #expect(try get.finish().output.hasSuffix("value of either"))

    try laptop.reboot()
    let guarded = try laptop.terminal("whorl secret get finger")
    try guarded.expect("Password:").type("alice-secret\n")
    try guarded.expect("Touch the")
    try sandbox.must("whorl sim match")
    #expect(try guarded.finish().output.hasSuffix("value of finger"))
  }

  @Test func `one password serves all the requests that are waiting for it`() throws {
    try laptop.reboot()
    let requests = try (0..<30).map { _ in try laptop.terminal("whorl secret get open") }
    for request in requests { try request.expect("Password:") }
    requests[0].type("alice-secret\n")
    for request in requests { #expect(try request.finish().output.hasSuffix("value of open")) }
  }

  @Test func `fifty scripts that give the password at once all succeed`() throws {
    try laptop.reboot()
    let output = try laptop.run("for n in $(seq 50); do echo alice-secret | whorl vault open & done; wait").output
    #expect(output.lines.count { $0.contains("The vault is open.") } == 50)
  }

  @Test func `a kept password opens it, unless a finger has been added behind its back`() throws {
    try laptop.run("whorl keyring enable --unencrypted-disk", typing: "alice-secret")
    try laptop.reboot()
    #expect(try readOpenSecret() == "value of open")
    try sandbox.must("whorl sim enrolled on left-thumb --user alice")
    try laptop.reboot()
    #expect(try laptop.run("whorl secret get open").status == 12)
  }

  @Test func `a user who stores nothing leaves no wrapped key, and is never asked`() throws {
    try sandbox.must("whorl unlock", as: "bob", input: "bob-secret\n")
    try laptop.reboot()
    #expect(try sandbox.must("whorl secret list; whorl key list; whorl secret list --deleted", as: "bob") == "")
    #expect(try sandbox.must("ls /var/lib/whorl/vault/users") == "alice\n")
  }

  @Test func `a vault that is moved or restored under the running daemon loses nothing`() throws {
    try sandbox.must("mv /var/lib/whorl/vault /run/first")
    try laptop.store("second", "none")
    try laptop.reboot()
    try sandbox.openVault()
    #expect(try laptop.run("whorl secret get second").output == "value of second")

    try sandbox.must("cp -a /run/first/. /var/lib/whorl/vault")
    try laptop.store("third", "none")
    try laptop.reboot()
    #expect(try laptop.run("whorl vault recover", typing: "alice-secret", "alice-secret").status == 0)
    #expect(try laptop.run("whorl secret list").output == "open\tnone\nsecond\tnone\nthird\tnone\n")
  }

  @Test func `a guess at the vault costs at least as much as one at a slow password hash`() throws {
    func passes() throws -> Int {
      try #require(Int(sandbox.must("sed -n 's/^passes //p' /var/lib/whorl/vault/users/alice/*/key").trimmed))
    }
    let usual = try passes()
    try sandbox.must("echo alice:slow | chpasswd -c SHA512 -s 2000000")
    try laptop.run("whorl unlock", typing: "slow")
    #expect(try usual == 3 && passes() > usual)
  }

  @Test func `a program of protocol 1 is told to be rebuilt, and the password works`() throws {
    let channel = Channel(try Descriptor(connectingTo: sandbox.outside(Laptop.socket)))
    try Descriptor.write([0, 0, 0, 2, 1, 1], to: channel.socket.number)
    let refusal: ConnectionRefusal? = try channel.receive(until: Deadline(in: 20_000))
    #expect(refusal?.refusal.message.contains("has to be rebuilt") == true)
    #expect(try laptop.run("sudo -S id", typing: "alice-secret").output.contains("uid=0"))
  }
}
