import Foundation
import Rig
import WhorlBus
import WhorlSystem

/// Debian 13's fprintd, or whorld, on a private bus, with two clients, and a transcript of all that they see.
final class Stand {
  enum Server: String { case fprintd, whorld }

  let server: Server
  let sandbox: Sandbox
  let polkit: MockPolkit
  let logind: MockLogind
  let reader: VirtualReader
  let address: String
  let daemon: Program
  let me: BusClient
  let other: BusClient
  private(set) var transcript: [String] = []

  init(
    _ server: Server, _ kind: VirtualReader.Kind, in existing: Sandbox? = nil,
    settings: String = "reclaim-sensor-storage = yes\nmax-misses = 100"
  ) throws {
    self.server = server
    sandbox = try existing ?? Sandbox()
    address = try sandbox.startBus()
    polkit = try MockPolkit(on: address)
    logind = try MockLogind(on: address)
    reader = VirtualReader(kind, at: sandbox.outside(kind.socket))
    try sandbox.write(settings, to: "/etc/whorl.conf")
    let command =
      server == .fprintd ? "/usr/lib/fprintd-13/run -t" : "/usr/libexec/whorld --allow-virtual-readers --tpm none"
    daemon = try sandbox.start("exec env \(kind.variable) \(command)")
    me = try BusClient(on: address)
    other = try BusClient(on: address)
    _ = me.takeSignals()
  }

  func note(_ line: String) { transcript.append(line) }

  /// Calls a method, and records the result. The virtual driver's storage calls wait half a second for a command to go
  /// on, and clearing the storage fails if none comes.
  @discardableResult func call(
    _ method: String, _ arguments: String..., by client: BusClient? = nil, on object: BusObject = BusClient.device
  ) -> String {
    let result = (client ?? me).start(method, arguments, on: object).wait()
    note("\(client === other ? "other: " : "")\(method)(\(arguments.joined(separator: ", "))) -> \(result)")
    return result
  }

  /// Records the signals up to the one that contains `text`. Signals for `finger-present` and `finger-needed` are left
  /// out, since they race with the rest and have a test of their own.
  func hear(_ text: String) throws { record(try me.expect(text)) }

  func hearRest() throws {
    try me.call("GetDevices", on: BusClient.manager)
    record(me.takeSignals())
  }

  private func record(_ signals: [String]) {
    transcript += signals.filter { !$0.contains("[finger-") && !$0.hasPrefix("VerifyFingerMatched") }.map { "  " + $0 }
  }

  func waitForReader() throws { try eventually("finger-needed") { try me.property("finger-needed") == "ok true" } }

  func send(_ command: String) throws {
    try waitForReader()
    guard reader.kind == .image else { return _ = try reader.send(command) }
    let words = command.words
    if words[0] == "SCAN" {
      try reader.touch(words[1])
    } else {
      try reader.sendImageCommand(words[0] == "RETRY" ? -1 : -2, Int32(words[1]) ?? 0)
    }
  }

  /// Touches until the enrolment is done.
  func enroll(_ finger: String = "right-index-finger", with name: String = "whorl") throws {
    guard call("EnrollStart", finger) == "ok" else { return }
    repeat {
      try send("SCAN " + name)
      try hear("EnrollStatus")
      if reader.kind == .image { usleep(150_000) }
    } while transcript.last?.hasSuffix("false") == true
    call("EnrollStop")
  }

  func claimAndEnroll() throws {
    call("Claim", "someone")
    try enroll()
  }

  func verify(_ finger: String = "any", after commands: String...) throws {
    guard call("VerifyStart", finger) == "ok" else { return }
    for command in commands {
      try send(command)
      try hear("VerifyStatus")
      if reader.kind == .image { usleep(150_000) }
    }
    call("VerifyStop")
    try hearRest()
  }
}
