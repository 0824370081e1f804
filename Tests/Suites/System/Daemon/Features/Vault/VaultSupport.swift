import Foundation
import Rig
import Testing
import WhorlAgent
import WhorlSystem

extension Laptop {
  /// Runs a script as alice. `answers` are the lines on its standard input.
  @discardableResult func run(_ script: String, typing answers: String...) throws -> (status: Int32, output: String) {
    try sandbox.run(script, as: "alice", input: answers.map { $0 + "\n" }.joined())
  }

  /// A field of `whorl vault --json`.
  func vault(_ field: String = "state") throws -> String {
    "\(try #require(status()["vault"] as? [String: Any])[field] ?? "")"
  }

  /// Changes alice's password without the old one, as root or a rescue system would.
  func setPassword(_ password: String) throws { try sandbox.must("echo alice:\(password) | chpasswd -c SHA512") }

  /// Signs in with the passkey of a store from Tests/Data/Stores, and checks the signature with OpenSSL.
  func signInWithStoredPasskey(through agent: Program) throws {
    let key = try RelayStandIn(in: sandbox)
    try key.accept()
    try key.startSignIn()
    try agent.expect("Sign in to example.org as ann")
    try sandbox.must("whorl sim match")
    let assertion = try key.response().fields
    try sandbox.write(#require(assertion[2]).content + RelayStandIn.clientHash, to: "/run/data")
    try sandbox.write(#require(assertion[3]).content, to: "/run/signature")
    let check = "openssl dgst -sha256 -verify /home/alice/passkey.pem -signature /run/signature /run/data"
    #expect(try sandbox.must(check) == "Verified OK\n")
  }

  /// Runs `work`, and kills the daemon as one of its threads enters the system call `call` for the `number`th time.
  /// Then simulates a reboot. Returns true if the daemon was killed at that call, and false if it never got that far.
  func killDaemon(at call: String, number: Int, during work: () throws -> Void) throws -> Bool {
    let inject = "-e trace=\(call) -e inject=\(call):signal=KILL:when=\(number)"
    let killer = try sandbox.start("exec strace -f \(inject) -p $(pidof whorld)").expect("attached")
    try work()
    try sandbox.run("kill $(pidof whorld)")
    let wasKilled = try killer.finish().output.contains("killed by SIGKILL")
    try daemon.finish()
    try reboot()
    return wasKilled
  }
}

extension Sandbox {
  /// Installs a store that a release wrote, from Tests/Data/Stores. The store's `files` go to alice's home, and its TPM's
  /// state to /run/store/tpm.
  func install(store version: String) throws {
    if !Files.exists(outside("/run/store")) {
      try FileManager.default.copyItem(
        atPath: checkout + "/Tests/Data/Stores/" + version, toPath: outside("/run/store"))
    }
    // Set the password with a fixed salt, because the store's kept password is bound to exactly that hash.
    try must(
      """
      set -e; rm -rf /var/lib/whorl/* /var/lib/fprint/*; cd /run/store
      cp -r state/. /var/lib/whorl; cp -r prints/. /var/lib/fprint; [ ! -d files ] || install -o alice files/* /home/alice
      echo "alice:$(openssl passwd -6 -salt whorl alice-secret)" | chpasswd -e
      """)
  }
}
