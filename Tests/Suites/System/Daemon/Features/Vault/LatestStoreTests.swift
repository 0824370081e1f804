import Foundation
import Rig
import Testing
import WhorlSystem

/// The store in Tests/Data/Stores that Whorl 0.3.0 wrote. The tests take turns, because they open the same vault, and
/// sandboxes share the kernel's keyring.
@Suite(.sandboxed, .serialized) struct LatestStoreTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    let sandbox = try Sandbox()
    try sandbox.install(store: "0.3.0-tpm")
    try sandbox.startTPM(state: "/run/store/tpm")
    laptop = try Laptop(nil, in: sandbox, enrolled: false, flags: Sandbox.tpmFlags)
    // Go back to the day after the store was written, since deleted secrets expire and the password falls due.
    try laptop.restartDaemon(withDateMovedBy: "'@2027-01-03 12:00:00'")
  }

  @Test func `its kept password opens the vault, and all that it holds works`() throws {
    #expect(try laptop.fetch("current") == "kept" && laptop.status()["keyring"] as? String == "ready")
    #expect(try laptop.run("whorl secret get open; whorl secret get bound").output == "open-valueonly here")
    #expect(try laptop.run("whorl secret restore gone && whorl secret get gone").output.hasSuffix("was-deleted"))
    #expect(try laptop.run("whorl otp status").output.contains("are set up"))
    #expect(try laptop.run("whorl use").output.lines.contains { $0.words.starts(with: ["admin", "off"]) })
    #expect(try laptop.run("whorl history").output.contains("Make a passkey for example.org"))
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    try laptop.signInWithStoredPasskey(through: agent)
    #expect(try laptop.status()["warnings"] as? [String] == [] && laptop.vault("lostCount") == "0")
  }

  @Test func `the password alone opens its secrets`() throws {
    try sandbox.must("rm -r /var/lib/whorl/vault/passwords")
    try sandbox.clearTPM()
    try laptop.reboot()
    try sandbox.openVault()
    #expect(try laptop.run("whorl secret get open").output == "open-value")
  }

  @Test func `its backup opens in a new vault`() throws {
    try laptop.stop()
    sandbox.closeVaults()
    try sandbox.must("rm -r /var/lib/whorl/vault")
    try laptop.restart()
    try sandbox.openVault()
    try laptop.run("whorl secret import ~/backup", typing: "open sesame", "alice-secret")
    #expect(try laptop.run("whorl secret get open").output == "open-value")
  }
}
