import Foundation
import Rig
import Testing
import WhorlAgent
import WhorlSystem

/// What survives a TPM that is cleared, absent, hung or closed by passwords.
@Suite(.sandboxed) struct ClearedTPMTests {
  private let laptop: Laptop
  private let tpm: Program
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    let sandbox = try Sandbox()
    tpm = try sandbox.startTPM()
    laptop = try Laptop(nil, in: sandbox, flags: Sandbox.tpmFlags)
  }

  private func replace(_ running: Program, withState state: String) throws -> Program {
    try running.signal(SIGTERM, to: "swtpm")
    try running.finish()
    return try sandbox.startTPM(state: state)
  }

  @Test func `secrets survive, what is lost is named, and the user makes new ones`() throws {
    try laptop.store("open", "none")
    try sandbox.must("whorl-test-host bind bound", as: "alice")
    try sandbox.createKey("laptop")
    try laptop.run("whorl keyring enable --unencrypted-disk", typing: "alice-secret")
    let agent = try sandbox.startAgent()
    let relay = try RelayStandIn(in: sandbox)
    try relay.accept()
    func register(excluding ids: [[UInt8]]) throws -> (status: UInt8, fields: CBOR) {
      try relay.startRegistration(user: "ann", [5: .credentials(ids)])
      try agent.expect("Make a passkey")
      try sandbox.must("whorl sim match")
      return try relay.response()
    }
    let passkey = try register(excluding: []).fields.newCredentialID
    try laptop.reboot()
    #expect(try laptop.run("whorl secret get bound").output == "only here" && laptop.vault("lostCount") == "0")

    try sandbox.clearTPM()
    try laptop.reboot()
    try sandbox.openVault()
    #expect(try laptop.run("whorl secret get open").output == "value of open")
    #expect(try laptop.run("whorl secret get bound").output.contains("has been cleared"))
    #expect(try laptop.run("whorl secret list 2>/dev/null").output == "bound\tnone\tlost with its TPM\nopen\tnone\n")
    for kind in ["secret", "key", "passkey"] {
      let listing = try laptop.run("whorl \(kind) list").output
      #expect(listing.contains("\tlost with its TPM\n") && listing.contains("switch it on again"))
      #expect(try laptop.run("whorl \(kind) list --json").output.contains("\"state\": \"lost\""))
    }
    let names = ["the key “laptop”", "the passkey for example.org", "the secret “whorl/bound”"]
    for command in ["status", "doctor"] {
      #expect(try names.allSatisfy(laptop.run("whorl " + command).output.contains))
    }
    let report = try laptop.run("whorl report").output
    #expect(report.contains("tpm-cleared") && !report.contains("example.org"))

    try relay.accept()
    #expect(try register(excluding: [passkey]).status == 0)
    #expect(try laptop.run("whorl key public laptop --json").output.contains("\"state\": \"lost\""))
    #expect(try laptop.run("whorl key delete laptop", typing: "alice-secret").output.contains("brings this back"))
    try sandbox.createKey("laptop")
    try sandbox.must("whorl-test-host bind bound", as: "alice")
    try laptop.reboot()
    try laptop.sign(with: "laptop")
    #expect(try laptop.run("whorl key list").output == "laptop\tuser-presence\tTPM\n")
    #expect(try laptop.run("whorl secret get bound").output == "only here" && laptop.vault("lostCount") == "1")
  }

  @Test func `the listings follow a TPM that is swapped and put back, and keep its answer while it hangs`() throws {
    try sandbox.createKey("laptop")
    try sandbox.must("whorl-test-host bind bound", as: "alice")
    func marks() throws -> Int {
      let listings = try sandbox.must("timeout 20 whorl key list && timeout 20 whorl secret list", as: "alice")
      return listings.lines.count { $0.hasSuffix("lost with its TPM") }
    }
    #expect(try marks() == 0)
    var running = tpm
    for (state, expected) in [("/run/another-tpm", 2), ("/run/tpm-state", 0), ("/run/another-tpm", 2)] {
      running = try replace(running, withState: state)
      #expect(try marks() == expected)
    }
    try running.signal(SIGSTOP, to: "swtpm")
    #expect(try marks() == 2)
  }

  @Test func `a secret that was listed as lost opens as soon as its TPM is back`() throws {
    try laptop.store("open", "none")
    try sandbox.must("whorl-test-host bind bound", as: "alice")
    let another = try replace(tpm, withState: "/run/another-tpm")
    #expect(try laptop.run("whorl secret list").output.contains("lost with its TPM"))
    _ = try replace(another, withState: "/run/tpm-state")
    #expect(try laptop.run("whorl secret get bound").output == "only here")
  }

  @Test func `after a restart, a hung TPM does not hold up the list of deleted secrets`() throws {
    try laptop.store("open", "none")
    try sandbox.must("whorl-test-host bind bound && whorl secret delete bound", as: "alice")
    try laptop.stop()
    try tpm.signal(SIGSTOP, to: "swtpm")
    let restarted = try Laptop(nil, in: sandbox, enrolled: false, flags: Sandbox.tpmFlags)
    // A call to the TPM times out only after 30 seconds.
    #expect(try restarted.run("timeout 20 whorl secret list --deleted").output.contains("bound"))
  }

  @Test func `a disk in a computer with no TPM gives its secrets to the password, and nothing that was bound`() throws {
    try laptop.store("open", "none")
    try sandbox.must("whorl-test-host bind bound", as: "alice")
    try sandbox.createKey("laptop")
    try laptop.stop()
    sandbox.closeVaults()
    let moved = try Laptop(nil, in: sandbox, enrolled: false)
    try sandbox.openVault()
    #expect(try moved.run("whorl secret get open").output == "value of open")
    #expect(try moved.run("whorl secret get bound").status == 1 && moved.vault("lostCount") == "2")
    #expect(try moved.run("whorl key list").output.contains("lost with its TPM"))
    try moved.terminal("whorl key public laptop").expect("ecdsa-sha2").expect("TPM").finish()
  }

  @Test(arguments: [false, true])
  func `a boot without the TPM does not unseal the kept password, unless its user asks`(wasDropped: Bool) throws {
    let enable = "whorl keyring enable --unencrypted-disk"
    func keptFile() -> String { sandbox.text("/var/lib/whorl/vault/passwords/alice") }
    try laptop.run(enable, typing: "alice-secret")
    if wasDropped {
      // A new hash makes whorld drop the password at the next status.
      try laptop.setPassword("alice-secret")
      #expect(try laptop.status()["keyring"] as? String != "ready")
    }
    let sealed = keptFile()
    try laptop.stop()
    sandbox.closeVaults()
    let withoutTPM = try Laptop(nil, in: sandbox, enrolled: false)
    try sandbox.openVault()
    try withoutTPM.daemon.expect("was not renewed")
    #expect(try keptFile() == sealed && withoutTPM.run("whorl keyring status").output.contains("switched off"))
    #expect(try withoutTPM.run(enable, typing: "alice-secret").status == 0 && keptFile().contains("plain"))

    try withoutTPM.stop()
    try laptop.restart()
    try laptop.run("whorl lock; whorl unlock", typing: "alice-secret")
    try eventually("the password being sealed again") { keptFile().contains("anchor") && !keptFile().contains("plain") }
  }

  @Test(arguments: ["before", "after"]) func `an owner password needs no flag, and nothing counts towards the lockout`(
    time: String
  ) throws {
    if time == "before" { try sandbox.setPassword(of: .owner) }
    try sandbox.createKey("laptop")
    if time == "after" { try sandbox.setPassword(of: .owner) }
    try laptop.reboot()
    for _ in 0..<2 { #expect(try laptop.run("whorl vault open", typing: "wrong").status == 3) }
    try sandbox.openVault()
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    try agent.expect("Sign a file")
    #expect(try laptop.run("whorl key list").output.contains("TPM") && sandbox.tpmLockoutCount() == 0)
    #expect(try laptop.vault("lostCount") == "0")
    try sandbox.clearTPM()
    #expect(try laptop.vault("lostCount") == "1")
  }

  @Test func `a storage key that has to be derived is derived once`() throws {
    let sandbox = try Sandbox()
    let proxy = try TPMProxy(in: sandbox)
    try sandbox.setPassword(of: .owner)
    let laptop = try Laptop(nil, in: sandbox, flags: TPMProxy.flags)
    try sandbox.createKey("first")
    _ = proxy.takeCommands()
    try sandbox.createKey("second")
    #expect(try laptop.vault("lostCount") == "0" && !proxy.takeCommands().map(\.command).contains(.createPrimary))
  }

  @Test func `a TPM that passwords close altogether is treated as none`() throws {
    for hierarchy in [Sandbox.TPMHierarchy.owner, .endorsement] { try sandbox.setPassword(of: hierarchy) }
    try sandbox.createKey("laptop")
    #expect(try laptop.run("whorl key list").output.contains("vault") && sandbox.tpmLockoutCount() == 0)
  }

  /// If each caller waited out its own time-out after the one before, the last would wait six times 30 s.
  @Test func `with a hung TPM every caller is refused after one time-out, and secrets go on working`() throws {
    try laptop.store("open", "none")
    try sandbox.createKey("laptop")
    try tpm.signal(SIGSTOP, to: "swtpm")
    let callers = try (0..<6).map { try sandbox.start("whorl key create k\($0)", as: "alice") }
    #expect(try laptop.run("whorl secret get open").output == "value of open")
    #expect(try laptop.run("whorl status").output.contains("not answering"))
    try eventually("the first time-out", within: 60) { callers.contains { $0.status != nil } }
    for caller in callers { #expect(try caller.finish(within: 20).output.contains("has not answered")) }
  }
}
