import Foundation
import Rig
import Testing
import WhorlSystem

@Suite(.sandboxed) struct HistoryTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(nil) }

  private func history(of user: String = "alice") throws -> [[String: Any]] {
    let output = try sandbox.must("whorl history --json", as: user)
    return try #require(
      (JSONSerialization.jsonObject(with: Data(output.utf8)) as? [String: [[String: Any]]])?["history"])
  }

  @Test func `it has the program, the purpose and the factor, outlasts a flood and a restart, and is its user's alone`()
    throws
  {
    try laptop.store("token", "user-presence")
    let sudo = try laptop.sudo().expect(invitation)
    try sandbox.must("whorl sim miss; whorl sim match")
    #expect(try sudo.becameRoot() && laptop.fetch("token") == "value of token")
    // The daemon cannot know whether a password that is typed at sudo was right, so that is no refusal.
    let typed = try laptop.sudo().expect(invitation)
    typed.type("alice-secret\n")
    #expect(try typed.becameRoot())

    try sandbox.must(
      "cp /usr/bin/whorl ~/a; cp ~/a ~/b; for n in $(seq 60); do ~/a auth --reason x; ~/b auth --reason x; done; true",
      as: "alice", within: 120)
    try laptop.restart()
    let entries = try history()
    let approvals = entries.filter { $0["outcome"] as? String == "success" }
    #expect(
      approvals.map { $0["text"] as? String } == [
        "Open your secrets and keys", "Authenticate for sudo", "Use the secret token",
      ])
    #expect(approvals.map { $0["factors"] as? [String] } == [["passcode"], ["finger"], ["finger"]])
    #expect(
      approvals.dropFirst().first?["program"] as? String == "/usr/bin/sudo"
        && approvals.dropFirst().first?["misses"] as? Int == 1)
    #expect(entries.count == 53)
    #expect(
      try sandbox.must("whorl history", as: "alice").contains(
        "/usr/bin/sudo\tAuthenticate for sudo\tapproved by finger, misses: 1"))

    #expect(try history(of: "bob").isEmpty && sandbox.run("whorl history --user alice", as: "bob").status == 1)
    #expect(try sandbox.run("cat /var/lib/whorl/history/alice", as: "alice").status != 0)
    try sandbox.must("sed -i '/^alice:/s/:4001:/:4009:/' /etc/passwd")
    #expect(try history().isEmpty)
  }

  @Test func `a use that is off takes the password, and so does switching it on`() throws {
    try laptop.store("token", "user-presence")
    let waiting = try laptop.terminal("whorl secret get token").expect(invitation)
    try sandbox.must("whorl use secrets off; whorl use admin off", as: "alice")
    try waiting.expect("whorl use secrets on").type("alice-secret\n")
    try waiting.expect("value of token")

    try laptop.restart()
    let sudo = try laptop.sudo().expect("password for alice")
    #expect(try sandbox.run("whorl sim match").status != 0)
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
    let other = try laptop.terminal("whorl auth --reason x")
    try sandbox.must("whorl sim match")
    #expect(try other.finish().status == 0)

    try sandbox.must("whorl use apps off", as: "alice")
    #expect(try laptop.terminal("whorl auth --reason x --policy biometrics").finish().status == 6)
    #expect(try laptop.obstacle() == nil)

    #expect(try sandbox.run("whorl use admin on", as: "alice", input: "wrong\n").status == 3)
    try laptop.configure("mode.su = off")
    let listing = try sandbox.must("whorl use admin on", as: "alice", input: "alice-secret\n")
    #expect(
      listing.contains("admin\ton") && listing.contains("allows no finger in: su") && listing.contains("secrets\toff"))
    try laptop.sudo().expect(invitation).type("\u{3}")

    try sandbox.must("echo junk >/var/lib/whorl/uses/alice")
    #expect(try !sandbox.must("whorl use", as: "alice").contains("\ton\t"))
  }
}
