import Foundation
import Rig
import Testing
import WhorlGLib
import WhorlSystem

/// The laptop's own reader and a dock's.
@Suite(.sandboxed) struct TwoReaderTests {
  private let laptop: Laptop
  private let dock: VirtualReader
  private let address: String
  private let polkit: MockPolkit
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    let sandbox = try Sandbox()
    address = try sandbox.startBus()
    polkit = try MockPolkit(on: address)
    dock = VirtualReader(.identifying, at: sandbox.outside(VirtualReader.Kind.identifying.socket))
    laptop = try Laptop(.verifying, in: sandbox, enrolled: false, prefix: dock.kind.variable)
  }

  private func enroll(_ user: String = "alice", at reader: VirtualReader) throws {
    let driver = reader === dock ? "virtual_device_storage" : "virtual_device"
    try sandbox.enroll(user, "right-index-finger --reader " + driver, with: user, at: reader)
  }

  private func enrollOnBoth() throws { for reader in [laptop.reader, dock] { try enroll(at: reader) } }

  @Test func `every reader that holds a print listens, and only those`() throws {
    try enroll(at: dock)
    var sudo = try laptop.sudo().expect(invitation)
    #expect(!laptop.reader.isOpen)
    try dock.touch("alice")
    #expect(try sudo.becameRoot())

    try enroll(at: laptop.reader)
    for (missed, matched) in [(dock, laptop.reader), (laptop.reader, dock)] {
      sudo = try laptop.sudo().expect(invitation)
      try missed.touch("stranger")
      try sudo.expect("No match")
      #expect(try laptop.missesLeft() == 4)
      try matched.touch("alice")
      #expect(try sudo.becameRoot())
      try eventually("both readers closing") { !dock.isOpen && !laptop.reader.isOpen }
    }
  }

  @Test(arguments: ["stranger", "alice"]) func `of two fingers that are down at once, only the first result counts`(
    second: String
  ) throws {
    try enrollOnBoth()
    let sudo = try laptop.sudo().expect(invitation)
    try dock.send("FINGER 1")
    try laptop.reader.touch("stranger")
    try sudo.expect("No match")
    try dock.touch(second)
    try laptop.reader.send("RETRY 2")
    try sudo.expect("Centre your finger")
    #expect(try laptop.missesLeft() == 4 && sudo.status == nil)
  }

  @Test(arguments: ["ERROR 5", "ERROR 7", "UNPLUG"]) func `one reader's trouble does not end the request`(
    trouble: String
  )
    throws
  {
    try enrollOnBoth()
    let verify = try laptop.startVerify()
    try dock.send(trouble)
    usleep(200_000)
    try laptop.reader.touch("alice")
    #expect(try verify.finish().status == 0)
  }

  @Test func `enroll asks on a terminal unless the flag or the setting decides`() throws {
    func readerOpened(by command: String, answer: String? = nil, onTerminal: Bool = true) throws -> VirtualReader.Kind {
      let enrolment = try sandbox.start("exec whorl enroll --user alice " + command, onTerminal: onTerminal)
      if let answer {
        try enrolment.expect("Which reader?").type("7\n")
        try enrolment.expect("from 1 to 2").expect("Which reader?").type(answer + "\n")
      }
      try enrolment.expect("across the reader")
      #expect(dock.isOpen != laptop.reader.isOpen && enrolment.output.contains("Which") == (answer != nil))
      let kind = dock.isOpen ? dock.kind : laptop.reader.kind
      try enrolment.signal(SIGTERM, to: "whorl")
      try eventually("both readers closing") { !dock.isOpen && !laptop.reader.isOpen }
      return kind
    }
    let first = try readerOpened(by: "", onTerminal: false)
    #expect(try readerOpened(by: "", answer: "") == first && readerOpened(by: "", answer: "2") != first)
    #expect(try readerOpened(by: "--reader 'With\u{A0}Storage'") == dock.kind)
    try laptop.configure("reader = with\u{A0}storage")
    #expect(try readerOpened(by: "") == dock.kind && readerOpened(by: "--reader virtual_device/0") == .verifying)

    for (name, error) in [
      ("goodix", "No reader is named"), ("virtual", "does not name one"), ("''", "does not name one"),
    ] {
      let (status, output) = try sandbox.run("whorl enroll --reader " + name)
      #expect(status == 2 && output.contains(error) && output.contains("virtual_device_storage/0"))
    }
  }

  @Test func `each user's default device on the bus holds their prints, and a verification listens on both`() throws {
    try enroll("alice", at: dock)
    try enroll("bob", at: laptop.reader)
    for (user, reader) in [("alice", dock), ("bob", laptop.reader)] {
      let verify = try sandbox.start("exec fprintd-verify", as: user, onTerminal: true).expect("Verify started")
      try reader.touch(user)
      #expect(try verify.finish().status == 0)
    }
    try enroll("alice", at: laptop.reader)
    for reader in [dock, laptop.reader] {
      let client = try BusClient(on: address)
      #expect(try client.call("Claim", "alice") == "ok" && client.call("VerifyStart", "any") == "ok")
      try reader.touch("alice")
      #expect(try client.expect("VerifyStatus").last == "VerifyStatus verify-match true")
      #expect(try client.call("Release") == "ok")
    }
  }

  @Test func `a setting that names nothing here is kept, and status and doctor warn of it`() throws {
    try laptop.setStack("@include common-auth", of: "mail")
    try laptop.configure("reader = goodx\nmode.sudoo = off\nmode.mail = off")
    for command in ["status", "doctor"] {
      let output = try sandbox.run("whorl " + command, as: "alice").output
      #expect(output.contains("“reader = goodx” matches no reader") && output.contains("Did you mean “mode.sudo”?"))
      #expect(!output.contains("mode.mail"))
    }
  }
}
