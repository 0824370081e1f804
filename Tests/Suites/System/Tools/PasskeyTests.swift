import Foundation
import Rig
import Testing
import WhorlAgent
import WhorlCrypto
import WhorlSystem

/// The agent and the daemon as a security key, at the level of CTAP's bytes.
@Suite(.sandboxed) struct PasskeyTests {
  private let laptop: Laptop
  private let logind: MockLogind
  private let agent: Program
  private let key: RelayStandIn
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    let sandbox = try Sandbox()
    logind = try MockLogind(on: sandbox.startBus())
    laptop = try Laptop(nil, in: sandbox)
    agent = try sandbox.startAgent()
    try sandbox.openVault()
    key = try RelayStandIn(in: sandbox)
    try key.accept()
  }

  private func touch(at prompt: String) throws -> (status: UInt8, fields: CBOR) {
    try agent.expect(prompt)
    try sandbox.must("whorl sim match")
    return try key.response()
  }

  private func register(_ user: String, site: String = "example.org", _ others: [CBOR: CBOR] = [:]) throws -> CBOR {
    try key.startRegistration(site: site, user: user, others)
    let (status, fields) = try touch(at: "Make a passkey for \(site) as \(user)")
    try #require(status == 0)
    return fields
  }

  private func opensslVerifies(_ assertion: CBOR, for registration: CBOR) throws -> Bool {
    let publicKey = try CBOR(decoding: Array(#require(registration[2]).content.dropFirst(87).prefix(77)))
    let point = try [4] + #require(publicKey[-2]).content + #require(publicKey[-3]).content
    try sandbox.write(P256Key.publicKeyHeader + point, to: "/run/key")
    try sandbox.write(#require(assertion[2]).content + RelayStandIn.clientHash, to: "/run/data")
    try sandbox.write(#require(assertion[3]).content, to: "/run/signature")
    return try sandbox.run("cd /run; openssl dgst -sha256 -verify key -keyform DER -signature signature data").status
      == 0
  }

  private func list() throws -> [String] {
    try sandbox.must("whorl passkey list | cut -f 2,3", as: "alice").lines.dropLast()
  }

  @Test
  func
    `with no sheet one touch serves each account of a site, and a newer passkey hides the older without deleting it`()
    throws
  {
    let replaced = try register("ann")
    let ann = try register("ann")
    let bea = try register("bea")
    _ = try register("cai", [7: .map([:])])
    _ = try register("dan", site: "example.com")

    try key.startSignIn()
    let first = try touch(at: "Sign in to example.org as bea or ann").fields
    try key.send(0x90, [8])
    let second = try key.response().fields
    #expect(first[5] == 2 && first[4]?["name"] == "bea" && second[1]?["id"] == .bytes(ann.newCredentialID))
    #expect(
      try opensslVerifies(first, for: bea) && opensslVerifies(second, for: ann) && !opensslVerifies(first, for: ann))
    try key.send(0x90, [8])
    #expect(try key.response().status == CTAPStatus.notAllowed.rawValue)

    try key.startSignIn(allowing: [[1, 2], replaced.newCredentialID])
    #expect(try opensslVerifies(touch(at: "as ann").fields, for: replaced))
    try key.startSignIn(site: "example.com", allowing: [bea.newCredentialID])
    #expect(try touch(at: "have no passkey").status == CTAPStatus.noCredentials.rawValue)
    try key.startRegistration(user: "bea", [5: .credentials([bea.newCredentialID])])
    #expect(try touch(at: "Make a passkey").status == CTAPStatus.credentialExcluded.rawValue)
    try key.startRegistration(site: ".dummy", user: "dummy")
    #expect(try touch(at: "Choose this computer").status == 0 && list().count == 5)
    #expect(try sandbox.must(Sandbox.usingAgent + "whorl key list; ! ssh-add -L >/dev/null", as: "alice") == "")
  }

  @Test func `a silent probe finds a protected passkey only by its id, and gets no signature or name`() throws {
    for (level, isDiscovered, isConfirmed) in [(1, true, true), (2, false, true), (3, false, true)] {
      let site = "level\(level).example"
      let made = try register("ann", site: site, [6: .map(["credProtect": .integer(level)])])
      for (ids, isFound) in [([], isDiscovered), ([made.newCredentialID], isConfirmed)] {
        try key.startSignIn(site: site, allowing: ids, silently: true)
        let (status, probe) = try key.response()
        #expect(status == (isFound ? 0 : CTAPStatus.noCredentials.rawValue))
        if isFound {
          #expect(
            try probe[4] == nil && probe[2]?.content.suffix(5) == [0, 0, 0, 0, 0] && !opensslVerifies(probe, for: made))
        }
      }
      try key.startSignIn(site: site)
      #expect(try opensslVerifies(touch(at: "Sign in to " + site).fields, for: made))
    }
  }

  @Test func `misses, the lockout, a locked screen and another user's turn all leave the browser's other keys waiting`()
    throws
  {
    let id = try register("ann").newCredentialID
    func status(after step: () throws -> Void) throws -> CTAPStatus? {
      try key.startSignIn(allowing: [id])
      try agent.expect("Sign in to").expect("Touch")
      try step()
      return CTAPStatus(rawValue: try key.response().status)
    }
    #expect(try status { try key.send(0x91) } == .cancelledByClient)
    #expect(try status { try sandbox.must("for n in 1 2 3; do whorl sim miss; done") } == .notAllowed)
    #expect(try status { try sandbox.must("for n in 1 2; do whorl sim miss; done") } == .notAllowed)
    try sandbox.must("whorl unlock --user alice")

    #expect(try status { try logind.change { $0.sessions[0].isLocked = true } } == .notAllowed)
    for session in [nil, MockLogind.Session(uid: 4002)] {
      if let session { try logind.change { $0.sessions = [session] } }
      try eventually("a probe being refused") {
        try key.startSignIn(allowing: [id], silently: true)
        return try key.response().status == CTAPStatus.notAllowed.rawValue
          && agent.output.contains(session == nil ? "screen is locked" : "session is not")
      }
    }
  }

  @Test func `a program that asks the daemon directly cannot cut in, and gets nothing from a remote login`() throws {
    let made = try register("ann")
    try key.startSignIn()
    try agent.expect("Touch")
    #expect(try sandbox.must("whorl-test-host passkey", as: "alice") == "readerBusy\n")
    try sandbox.must("whorl sim match")
    #expect(try opensslVerifies(key.response().fields, for: made))
    #expect(try sandbox.must("SSH_CONNECTION=x whorl-test-host passkey", as: "alice") == "remote\n")
    #expect(try sandbox.must("whorl-test-host passkey", as: "alice") == "notShown\n")
  }

  @Test func `a request is kept alive, and ends with the relay's connection`() throws {
    try key.startRegistration(user: "ann")
    try agent.expect("Touch")
    usleep(400_000)
    try sandbox.must("whorl sim match")
    #expect(try key.response().status == 0 && key.keepAlives > 0)
    try key.startSignIn()
    try agent.expect("Touch")
    try key.accept()
    try laptop.daemon.expect("sign in with passkey: appCancel")

    try sandbox.must("rm /run/whorl/passkeys")
    try key.startSignIn()
    #expect(try key.response().status == CTAPStatus.notAllowed.rawValue)
    try agent.expect("Passkeys are off")
  }

  @Test func `deleting warns and takes the password, and so does a reset`() throws {
    for user in ["ann", "bea"] { _ = try register(user) }
    _ = try register("cai", site: "example.com")
    #expect(try sandbox.must("whorl passkey list", as: "bob") == "")
    #expect(try sandbox.run("whorl passkey delete example.org", as: "alice").output.contains("several passkeys"))
    #expect(try sandbox.run("whorl passkey delete example.com", as: "alice", input: "wrong\n").status == 3)
    let delete = "whorl passkey delete $(whorl passkey list | grep bea | cut -f 1)"
    #expect(try sandbox.must(delete, as: "alice", input: "alice-secret\n").contains("may become unreachable"))
    #expect(try list() == ["example.com\tcai", "example.org\tann"])

    try key.send(0x90, [7])
    #expect(try key.response().status == CTAPStatus.notAllowed.rawValue && list().count == 2)
    try agent.signal(SIGTERM, to: "whorl-agent")
    try agent.finish()
    try sandbox.startDisplay()
    _ = try sandbox.startAgent("DISPLAY=:7 WHORL_PINENTRY=pinentry-gtk-2")
    try key.accept()
    try key.send(0x90, [7])
    try sandbox.typeIntoDialog("alice-secret")
    #expect(try key.response().status == 0 && list() == [])
  }

  @Test func `a dummy registration that gets no touch gets no answer until the browser cancels`() throws {
    try sandbox.must("whorl lock --user alice")
    try key.startRegistration(site: ".dummy", user: "dummy")
    try agent.expect("locked")
    usleep(500_000)
    try key.send(0x91)
    #expect(try key.response().status == CTAPStatus.cancelledByClient.rawValue && key.keepAlives > 2)
  }

  @Test func `a request that waives presence but wants verification is asked about, and signed`() throws {
    let made = try register("ann")
    let fields: [CBOR: CBOR] = [
      1: "example.org", 2: .bytes(RelayStandIn.clientHash), 5: .map(["up": .bool(false), "uv": .bool(true)]),
    ]
    try key.send(0x90, [2] + CBOR.map(fields).encoded)
    #expect(try opensslVerifies(touch(at: "Sign in to example.org").fields, for: made))
  }

  @Test func `the sheet lets the user choose the account, and the browser hears of no other`() throws {
    let ann = try register("ann")
    let bea = try register("bea")
    try agent.signal(SIGTERM, to: "whorl-agent")
    try agent.finish()
    let session = try XSession(in: sandbox)
    _ = try sandbox.startAgent(XSession.variables)
    try key.accept()
    for (name, made) in [("bea", bea), ("ann", ann)] {
      try key.startSignIn()
      try session.sheet.expect("Sign in to example.org as bea", "is waiting")
      if name == "ann" { try session.input("sleep 1 key shift+Tab Down") }
      try session.sheet.expect("Sign in to example.org as " + name)
      try session.saveScreenshot("x-accounts")
      try sandbox.must("whorl sim match")
      let response = try key.response().fields
      #expect(try response[5] == nil && response[4]?["name"] == nil && opensslVerifies(response, for: made))
    }
    #expect(try sandbox.must("whorl history | tail -n 1", as: "alice").contains("Sign in to example.org as ann\t"))
  }
}
