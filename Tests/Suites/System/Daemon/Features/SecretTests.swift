import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

@Suite(.sandboxed) struct SecretTests {
  static let items = "/var/lib/whorl/vault/users/alice/vault-*/items"

  @Test func `a secret comes back byte for byte after a touch, and is nowhere in clear`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.openVault()
    try laptop.sandbox.must(
      "{ printf 'marker\\n\\0'; head -c 65528 /dev/urandom; } >~/in; whorl secret set 'a/../b' <~/in", as: "alice")
    let get = try laptop.terminal("whorl secret get 'a/../b' >~/out && cmp ~/in ~/out").expect(
      "Use the secret a/../b"
    ).expect(
      invitation)
    try laptop.sandbox.must("whorl sim match")
    #expect(try get.finish().status == 0)
    try eventually("the history being written") {
      try laptop.sandbox.run("test -s /var/lib/whorl/history/alice").status == 0
    }
    #expect(try laptop.sandbox.run("grep -r marker /var/lib/whorl").status == 1)
    #expect(!laptop.daemon.output.contains("marker"))
    #expect(try laptop.sandbox.must("grep -rlF 'a/../b' /var/lib/whorl") == "/var/lib/whorl/history/alice\n")
    #expect(try laptop.status()["vaultKey"] as? String == "password")
    #expect(try laptop.sandbox.must("stat -c %a /var/lib/whorl/vault \(Self.items)/../key") == "700\n600\n")
    #expect(try laptop.sandbox.must("whorl secret list", as: "alice") == "a/../b\tuser-presence\n")

    let typed = try laptop.terminal("whorl secret set typed --access none && whorl secret get typed | tr a-z A-Z")
      .expect("Value of typed")
    typed.type("hunter22\u{7F}\n")
    #expect(try typed.finish().output.hasSuffix("HUNTER2") && !typed.output.contains("hunter"))
    try laptop.sandbox.must("whorl secret delete typed", as: "alice")
    #expect(try laptop.sandbox.run("whorl secret get typed", as: "alice").output.contains("no secret named"))
  }

  @Test func `no client gets around an item's rule`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("key", "biometry-any")
    let thief = try laptop.sandbox.start("whorl-test-host steal key", as: "alice")
    try laptop.sandbox.must("whorl sim match")
    let expected = """
      no proof: proofMissing
      loosening: proofMissing
      replayed reply: badMessage
      Touch the fingerprint reader.
      other connection: proofMissing
      honest: granted
      other process: refused

      """
    #expect(try thief.finish().output == expected)

    try laptop.store("word", "passcode")
    let wrongFactor = try laptop.sandbox.start("whorl-test-host steal word", as: "alice")
    try laptop.sandbox.must("whorl sim match")
    try wrongFactor.expect("honest: proofMissing")

    try laptop.sandbox.openVault(of: "bob")
    try laptop.sandbox.must(
      "echo x | whorl secret set own --user bob; cp -a \(Self.items) /var/lib/whorl/vault/users/bob/vault-*/")
    #expect(try laptop.sandbox.run("whorl secret get key", as: "bob").output.contains("no secret named"))
    #expect(try laptop.sandbox.must("whorl secret list", as: "bob").lines.count { $0.hasSuffix("damaged") } == 2)

    try laptop.sandbox.must("whorl lock", as: "alice")
    #expect(try laptop.terminal("whorl secret get key").finish().status == 4)
  }

  @Test(arguments: ["added", "removed", "by the bus", "while down", "while down and back"])
  func `a change of fingers voids current-set items for good, and spares the others`(change: String) throws {
    let sandbox = try Sandbox()
    let address = try sandbox.startBus()
    let polkit = try MockPolkit(on: address)
    let laptop = try Laptop(nil, in: sandbox)
    try sandbox.must("whorl sim enrolled on left-thumb --user alice")
    try laptop.store("current", "biometry-current-set")
    try laptop.store("any", "biometry-any")
    try laptop.restart()
    #expect(try laptop.fetch("current") == "value of current")

    let thumb = "/var/lib/fprint/alice/virtual_device_storage/0/1"
    switch change {
    case "added":
      try sandbox.must(
        "whorl sim enrolled on left-ring-finger --user alice && whorl delete left-ring-finger --user alice")
    case "removed":
      try sandbox.must("cp \(thumb) /run/thumb && whorl delete left-thumb --user alice && cp /run/thumb \(thumb)")
    case "by the bus":
      let client = try BusClient(on: address)
      #expect(
        try client.call("Claim", "alice") == "ok" && client.call("DeleteEnrolledFinger", "left-thumb") == "ok"
          && polkit.slowChecks == 0)
    default:
      try laptop.stop()
      try sandbox.must("mv \(thumb) /run/thumb")
      try laptop.restart()
      if change.hasSuffix("back") { try sandbox.must("whorl reader && mv /run/thumb \(thumb)") }
    }
    #expect(try laptop.terminal("whorl secret get current").finish().output.contains("is void"))
    #expect(try laptop.fetch("any") == "value of any")
  }

  @Test func `a damaged item is reported by name and harms no other`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("broken", "none")
    try laptop.sandbox.must("truncate -s -1 \(Self.items)/*")
    try laptop.store("whole", "none")
    #expect(try laptop.sandbox.run("whorl secret get broken", as: "alice").output.contains("“whorl/broken” is damaged"))
    #expect(try laptop.sandbox.must("whorl secret list", as: "alice") == "broken\tnone\tdamaged\nwhole\tnone\n")
    #expect(
      try laptop.sandbox.must("whorl secret get whole && whorl secret delete broken", as: "alice") == "value of whole")

    // With its rule unreadable, a new value must not fall back to the default rule.
    try laptop.sandbox.must("truncate -s 20 \(Self.items)/*")
    #expect(try laptop.sandbox.run("echo x | whorl secret set whole", as: "alice").output.contains("is damaged"))
    try laptop.store("whole", "passcode")
  }

  @Test func `past the limits comes a clear refusal, and a full keychain holds nobody up`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.openVault()
    #expect(
      try laptop.sandbox.run("whorl secret set big </dev/zero", as: "alice").output.contains("the limit is 65536 bytes")
    )
    #expect(
      try laptop.sandbox.must("whorl-test-host fill 10001", as: "alice", within: 600).hasPrefix(
        "10000: You have reached the limit of 10000"))
    try laptop.store("item-7", "none")
    #expect(try laptop.sandbox.must("whorl secret list | wc -l", as: "alice", within: 600) == "10000\n")

    // However often alice lists her secrets, another user's touch is answered.
    try laptop.sandbox.must("whorl sim enrolled on --user bob")
    let loops = try laptop.sandbox.start(
      "for n in $(seq 8); do while whorl secret list >/dev/null; do :; done & done; sleep 1; echo listing; wait",
      as: "alice"
    ).expect("listing")
    for _ in 0..<3 {
      let sudo = try laptop.sudo(as: "bob").expect(invitation)
      try laptop.sandbox.must("whorl sim match")
      #expect(try sudo.becameRoot())
    }
    #expect(loops.output == "listing\n")
  }

  @Test func `a one-time code follows a finger, is accepted once, and guesses are limited`() throws {
    let laptop = try Laptop(nil)
    let auth = "whorl auth --reason Pay --level finger-and-code"
    #expect(try laptop.terminal(auth).finish().status == 5)
    #expect(try laptop.sandbox.run("whorl otp", as: "alice", input: "wrong\n").status == 3)

    let setup = try laptop.terminal("whorl otp").expect("Password:")
    setup.type("alice-secret\n")
    try setup.expect("█▀").expect("otpauth://totp/Whorl:alice?secret=").expect("shows now")
    let key = setup.output.components(separatedBy: "secret=").last?.prefix(32) ?? ""
    let codes = try laptop.sandbox.must("oathtool --totp --base32 -w 1 \(key)").words
    setup.type("00000\n\(codes[0])\n")
    try setup.expect("The code is wrong").expect("are set up")

    func attempt(_ typed: String...) throws -> (status: Int32, output: String) {
      let prompt = try laptop.terminal(auth)
      try laptop.sandbox.must("whorl sim match")
      for code in typed { try prompt.expect("One-time code:").type(code + "\n") }
      return try prompt.finish()
    }
    #expect(try attempt(codes[0], codes[1]).status == 0)
    #expect(try attempt(codes[1], "111111", "222222").status == 3)
    try laptop.restart(with: SIGKILL)
    #expect(try attempt("333333", "444444", "555555").output.contains("Too many attempts"))
  }
}
