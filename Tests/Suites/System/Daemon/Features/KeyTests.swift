import Foundation
import Rig
import Testing
import WhorlRecords
import WhorlSystem

/// `whorl key`, and the keys in the TPM and in the vault.
@Suite(.sandboxed) struct KeyTests {
  @Test func `a key is made once, is its user's alone, and goes only with the password`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.openVault()
    let advice = try sandbox.must("whorl key create 'my laptop' --reuse '1 minute' >~/key.pub", as: "alice")
    #expect(advice.contains("vault") && advice.contains("authorized_keys") && advice.contains("SSH_AUTH_SOCK"))
    #expect(try sandbox.must("ssh-keygen -l -f ~/key.pub", as: "alice").hasSuffix(" my laptop (ECDSA)\n"))
    #expect(try sandbox.run("whorl key create 'my laptop'", as: "alice").output.contains("never replaced"))
    #expect(try sandbox.must("whorl key public 'my laptop'", as: "alice") == sandbox.text("/home/alice/key.pub"))
    #expect(try sandbox.must("whorl key list", as: "alice") == "my laptop\tuser-presence\tvault\treuse 60s\n")
    #expect(try sandbox.must("whorl key list", as: "bob") == "")
    #expect(try sandbox.run("whorl key public 'my laptop' --user alice", as: "bob").status == 1)
    for flags in ["x --access none", "x --reuse 11m", "x --reuse soon", "''", "\"$(printf 'a\\nb')\"", ""] {
      #expect(try sandbox.run("whorl key create " + flags, as: "alice").status == 2, "\(flags)")
    }

    let delete = "whorl key delete 'my laptop' --user alice --yes"
    #expect(try sandbox.run(delete).status == 12)
    #expect(try sandbox.run(delete, as: "alice", input: "wrong\n").status == 3)
    #expect(try sandbox.must(delete, as: "alice", input: "alice-secret\n").contains("cannot be made again"))
    #expect(try sandbox.must("whorl key list --json", as: "alice") == "{\"keys\": []}\n")
    let again = try sandbox.run(delete, as: "alice", input: "alice-secret\n")
    #expect(again.status != 0 && again.output.contains("my laptop") && !again.output.contains("cannot be made again"))
  }

  @Test func `ssh's listing asks no TPM, and after the touch only the signature is left to do`() throws {
    let sandbox = try Sandbox()
    let tpm = try TPMProxy(in: sandbox)
    let laptop = try Laptop(nil, in: sandbox, flags: TPMProxy.flags)
    try sandbox.openVault()
    #expect(try sandbox.must("whorl key create chip >~/chip.pub", as: "alice").contains("TPM, and cannot leave it"))
    try laptop.restart()
    let agent = try sandbox.startAgent()
    _ = tpm.takeCommands()
    try sandbox.must(Sandbox.usingAgent + "whorl key public chip && ssh-add -L", as: "alice")
    #expect(tpm.takeCommands().isEmpty)

    let signing = try laptop.startSigning(with: "chip")
    try agent.expect("Touch")
    var loading: [TPMProxy.Command] = []
    try eventually("the key being loaded: \(loading)") {
      loading += tpm.takeCommands().map(\.command)
      return loading.contains(.load)
    }
    #expect(!loading.contains(.createPrimary))
    try sandbox.must("whorl sim match")
    try signing.expect("Good")
    #expect(tpm.takeCommands().map(\.command).filter { $0 != .flushContext } == [.sign])
  }

  @Test func `a frozen, missing or cleared TPM is named, and holds up nothing else`() throws {
    let sandbox = try Sandbox()
    var tpm = try sandbox.startTPM()
    let laptop = try Laptop(nil, in: sandbox, flags: Sandbox.tpmFlags)
    try sandbox.createKey("chip")
    let agent = try sandbox.startAgent()

    try tpm.signal(SIGSTOP, to: "swtpm")
    let waiting = try laptop.startSigning(with: "chip")
    try sandbox.must("whorl sim match")
    let sudo = try laptop.sudo().expect(invitation)
    try sandbox.must("whorl sim match")
    #expect(
      try sudo.becameRoot() && sandbox.must("whorl key list", as: "alice").contains("TPM") && waiting.status == nil)
    try tpm.signal(SIGCONT, to: "swtpm")
    try waiting.expect("Good")

    for (state, problem) in [("/run/cleared", "has been cleared"), (nil, "missing or busy")] {
      try tpm.signal(SIGTERM, to: "swtpm")
      try tpm.finish()
      if let state { tpm = try sandbox.startTPM(state: state) }
      let signing = try laptop.startSigning(with: "chip", onTerminal: true).expect(problem)
      #expect(try signing.finish().status != 0 && agent.output.contains(problem))
    }
    #expect(try sandbox.run("whorl key create other", as: "alice").output.contains("missing or busy"))
    try sandbox.startTPM()
    try laptop.sign(with: "chip")
  }

  @Test func `one key's file that cannot be read leaves the others alone`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.createKey("a")
    try laptop.sandbox.createKey("b")
    // Make a key's file unreadable: reading /proc/self/mem from its start gives EIO.
    try laptop.sandbox.must("ln -sf /proc/self/mem /var/lib/whorl/vault/users/alice/*/keys/61")
    #expect(try laptop.sandbox.must("whorl key list", as: "alice") == "a\tdamaged\nb\tuser-presence\tvault\n")
    #expect(try laptop.sandbox.must("whorl key list --json", as: "alice").contains(#""name": "a", "access": null"#))
    let agent = try laptop.sandbox.startAgent()
    try laptop.sign(with: "b")
    try agent.expect("Sign a file")
    let full = try laptop.sandbox.run("whorl key public b >/dev/full", as: "alice")
    #expect(full.status == 1 && full.output.contains("No space left"))
  }

  @Test func `a damaged vault is named, and not listed as empty`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.createKey("a")
    try laptop.sandbox.must("truncate -s 20 /var/lib/whorl/vault/users/alice/current")
    for command in ["key list", "key public a", "key delete a", "passkey list"] {
      let (status, output) = try laptop.sandbox.run("whorl " + command, as: "alice")
      #expect(status == 1 && output.contains("the vault is damaged"), "\(command)")
    }
  }

  @Test func `a key follows a renamed account, and one whose file was edited signs nothing`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.createKey("a", "--access biometry-current-set")
    try sandbox.createKey("b")
    for (old, new) in [("alice", "alicia"), ("alicia", "alice")] {
      try sandbox.must("usermod -l \(new) \(old) && whorl account move \(old) \(new)")
    }
    #expect(try sandbox.must("whorl account list").contains("keys: 2"))
    try sandbox.openVault()
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "a")

    let file = try sandbox.must("ls /var/lib/whorl/vault/users/alice/*/keys/62").trimmed
    var record = try #require(StateRecord(kind: "key", at: sandbox.outside(file)))
    record.fields["reuse"] = "600"
    try sandbox.write(record.bytes, to: file, mode: 0o600)
    #expect(try laptop.startSigning(with: "b").finish().status != 0)
    try agent.expect("“b” is damaged")

    try sandbox.must("echo junk >\(file); whorl sim enrolled on left-thumb --user alice")
    let list = "a\tbiometry-current-set\tvault\tvoid: the fingers have changed\nb\tdamaged\n"
    #expect(try sandbox.must("whorl key list", as: "alice") == list)
    #expect(try sandbox.run(Sandbox.usingAgent + "ssh-add -L", as: "alice").output.contains("no identities"))
    try sandbox.must("whorl key delete b", as: "alice", input: "alice-secret\n")
  }
}
