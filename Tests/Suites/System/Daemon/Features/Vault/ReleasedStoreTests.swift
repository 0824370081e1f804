import Foundation
import Rig
import Testing
import WhorlRecords
import WhorlSystem
import WhorlWire

/// The stores in Tests/Data/Stores, which Whorl 0.1.0 and 0.2.0 wrote, and their migration.
@Suite(.sandboxed) struct ReleasedStoreTests {
  private static let vault = "/var/lib/whorl/vault"

  private func laptop(with store: String, keepsPassword: Bool = false) throws -> Laptop {
    let sandbox = try Sandbox()
    try sandbox.install(store: store)
    if !keepsPassword { try sandbox.must("rm -rf \(Self.vault)/passwords /run/store/state/vault/passwords") }
    guard store.hasSuffix("-tpm") else { return try Laptop(nil, in: sandbox, enrolled: false) }
    try sandbox.startTPM(state: "/run/store/tpm")
    return try Laptop(nil, in: sandbox, enrolled: false, flags: Sandbox.tpmFlags)
  }

  /// Lists the files that are still under the machine's key, and the files of that key itself.
  private func unmigratedFiles(on laptop: Laptop) throws -> String {
    try laptop.sandbox.must(
      "find \(Self.vault) -type f ! -path '*/users/*/vault-*' ! -name current ! -path '*/passwords/*'")
  }

  @Test(arguments: ["1", "0.1.0-tpm", "0.2.0", "0.2.0-tpm"])
  func `a store migrates at the first password, and the machine's key is erased`(store: String) throws {
    let laptop = try laptop(with: store)
    #expect(try laptop.vault() == "closed" && laptop.run("whorl secret list").status == 12)
    try laptop.run("sudo -S true", typing: "alice-secret")
    try laptop.daemon.expect("operation='relay password'")
    #expect(try laptop.fetch("current") == "kept" && unmigratedFiles(on: laptop) == "")
    try laptop.reboot()
    try laptop.sandbox.openVault()
    #expect(try laptop.fetch("current") == "kept")
    if !store.hasSuffix("-tpm") { #expect(try laptop.run("whorl otp status").output.contains("are set up")) }
  }

  @Test(arguments: ["0.2.0", "0.2.0-tpm"])
  func `its kept password, signing key and passkey still work`(store: String) throws {
    let laptop = try laptop(with: store, keepsPassword: true)
    let sandbox = laptop.sandbox
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    #expect(try laptop.status()["keyring"] as? String == "ready" && unmigratedFiles(on: laptop) == "")

    try laptop.reboot()
    try laptop.signInWithStoredPasskey(through: agent)
  }

  @Test func `a migration on a full disk leaves the vault closed, and works once there is room`() throws {
    let laptop = try laptop(with: "1")
    let sandbox = laptop.sandbox
    try sandbox.must("mount -o remount,size=128k /var/lib/whorl; cat /dev/zero >/var/lib/whorl/fill; true")
    #expect(try laptop.run("whorl vault open", typing: "alice-secret").output.contains("No space"))
    #expect(try laptop.vault() == "closed")
    try sandbox.must("mount -o remount,size=4m /var/lib/whorl")
    try sandbox.openVault()
    #expect(try laptop.fetch("current") == "kept")
  }

  @Test func `its backup still opens`() throws {
    let laptop = try laptop(with: "0.2.0")
    try laptop.run("whorl secret import ~/backup", typing: "open sesame", "alice-secret")
    #expect(try laptop.run("whorl secret get token").output == "from-backup")
  }

  @Test func `once migrated, only what was bound to the device needs the TPM`() throws {
    let laptop = try laptop(with: "0.2.0-tpm")
    try laptop.sandbox.openVault()
    #expect(try laptop.run("whorl secret get bound").output == "only here")
    try laptop.sandbox.clearTPM()
    try laptop.reboot()
    try laptop.sandbox.openVault()
    #expect(try laptop.run("whorl secret get open").output == "open-value" && laptop.vault("lostCount") == "3")
  }

  @Test func `a store whose TPM is gone is named and kept, and comes in when the TPM is back`() throws {
    let laptop = try laptop(with: "0.2.0-tpm")
    let before = try unmigratedFiles(on: laptop)
    try laptop.stop()
    let elsewhere = try Laptop(nil, in: laptop.sandbox, enrolled: false)
    try elsewhere.store("open", "none")
    let findings = try elsewhere.run("whorl doctor").output
    #expect(findings.contains("What an earlier Whorl stored") && findings.contains("the key “laptop”"))
    #expect(try unmigratedFiles(on: laptop) == before)

    try elsewhere.stop()
    try laptop.reboot()
    try laptop.sandbox.openVault()
    let both = "whorl secret get open; whorl secret get 'open (recovered)'"
    #expect(try laptop.run(both).output == "value of openopen-value" && unmigratedFiles(on: laptop) == "")
  }

  @Test func `files that another installation's key does not open stay until the right key is back`() throws {
    let laptop = try laptop(with: "0.2.0")
    let sandbox = laptop.sandbox
    try sandbox.must("cp \(Self.vault)/key /run/right-key")
    try sandbox.write(
      StateRecord(kind: "vault-key", ["plain": randomBytes(32).hexadecimal]).bytes, to: Self.vault + "/key")
    let before = try unmigratedFiles(on: laptop)
    try sandbox.openVault()
    #expect(try laptop.run("whorl status").output.contains("does not open") && unmigratedFiles(on: laptop) == before)

    try sandbox.must("cp /run/right-key \(Self.vault)/key")
    try laptop.reboot()
    try sandbox.openVault()
    #expect(try laptop.fetch("current") == "kept" && unmigratedFiles(on: laptop) == "")
  }

  @Test func `the machine's key stays for an account that was set aside, whose data migrates for its next owner`()
    throws
  {
    let laptop = try laptop(with: "0.2.0-tpm", keepsPassword: true)
    let sandbox = laptop.sandbox
    try sandbox.must("userdel alice")
    try laptop.restart()
    try sandbox.must("whorl account move alice:deleted bob")
    try laptop.restart()
    try sandbox.openVault(of: "bob")
    #expect(try sandbox.must("whorl secret get open", as: "bob") == "open-value" && unmigratedFiles(on: laptop) == "")
  }

  @Test func `deleting the last account that needs the machine's key erases it`() throws {
    let laptop = try laptop(with: "0.2.0")
    try laptop.sandbox.must("userdel alice; whorl account delete alice:deleted --yes")
    #expect(try unmigratedFiles(on: laptop) == "")
  }

  /// strace counts each thread's calls separately. So with `hasVault`, the new vault exists from the start, and the
  /// thread that moves the files is the first to make any of the counted calls.
  @Test(arguments: [false, true]) func `a migration that is killed at any step loses nothing`(hasVault: Bool) throws {
    let laptop = try laptop(with: "0.2.0-tpm")
    let sandbox = laptop.sandbox
    let agent = try sandbox.startAgent()
    try sandbox.openVault()
    let listing = "whorl secret list; whorl key list; whorl passkey list; whorl secret get open; whorl secret get bound"
    let expected = try laptop.run(listing).output
    try sandbox.must("cp -a \(Self.vault)/users /run/users; rm -r /run/users/alice/*/items /run/users/alice/*/*keys")

    var kills = 0
    for call in hasVault ? ["rename", "syncfs", "unlink", "rmdir"] : ["mkdir", "rename"] {
      for number in hasVault ? 1...100 : 1...3 {
        sandbox.closeVaults()
        try sandbox.install(store: "0.2.0-tpm")
        if hasVault { try sandbox.must("cp -a /run/users \(Self.vault)") }
        let wasKilled = try laptop.killDaemon(at: call, number: number) {
          try laptop.run("whorl vault open", typing: "alice-secret")
        }
        try sandbox.openVault()
        #expect(try laptop.run(listing).output == expected, "\(call) \(number)")
        #expect(try unmigratedFiles(on: laptop) == "" && laptop.vault("setAside") == "0", "\(call) \(number)")
        try laptop.sign(with: "laptop")
        guard wasKilled else { break }
        kills += 1
      }
    }
    #expect(kills >= (hasVault ? 20 : 6) && agent.status == nil)
  }
}
