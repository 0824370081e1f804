import Foundation
import Rig
import Testing
import WhorlAgent
import WhorlSystem

/// Whorl 0.2.0 wrote this store on top of the first release's. Its `files` are alice's backup and public keys.
@Suite(.sandboxed) struct ReleasedStoreTests {
  private let laptop: Laptop
  private let logind: MockLogind
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    let sandbox = try Sandbox()
    try FileManager.default.copyItem(atPath: checkout + "/Tests/Stores/0.2.0", toPath: sandbox.outside("/run/store"))
    // The kept password is bound to this very hash.
    try sandbox.must(
      """
      set -e; mkdir -p /var/lib/whorl /var/lib/fprint; cd /run/store
      cp -r state/. /var/lib/whorl; cp -r prints/. /var/lib/fprint; install -o alice files/* /home/alice
      echo "alice:$(openssl passwd -6 -salt whorl alice-secret)" | chpasswd -e
      """)
    logind = try MockLogind(on: sandbox.startBus())
    laptop = try Laptop(nil, in: sandbox, enrolled: false)
  }

  @Test func `the signing key of a released store still signs`() throws {
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    try agent.expect("sign a file")
  }

  @Test func `the passkey of a released store still signs in`() throws {
    let agent = try sandbox.startAgent()
    let key = try RelayStandIn(in: sandbox)
    try key.accept()
    try key.startSignIn()
    try agent.expect("sign in to example.org, as “ann”")
    try sandbox.must("whorl sim match")
    let assertion = try key.response().fields
    try sandbox.write(#require(assertion[2]).content + RelayStandIn.clientHash, to: "/run/data")
    try sandbox.write(#require(assertion[3]).content, to: "/run/signature")
    let check = "openssl dgst -sha256 -verify /home/alice/passkey.pem -signature /run/signature /run/data"
    #expect(try sandbox.must(check) == "Verified OK\n")
  }

  @Test func `the kept password and the backup of a released store still open`() throws {
    #expect(try laptop.status()["keyring"] as? String == "ready")
    try sandbox.must("whorl secret import ~/backup", as: "alice", input: "open sesame\n")
    #expect(try sandbox.must("whorl secret get token", as: "alice") == "from-backup")
  }
}
