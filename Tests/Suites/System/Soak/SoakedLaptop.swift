import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// A laptop with a bus, a TPM and an agent, whose processes are killed and started again as systemd would.
final class SoakedLaptop {
  enum Process: String, CaseIterable {
    case daemon = "whorld"
    case reader = "whorl-reader"
    case agent = "whorl-agent"
  }

  let laptop: Laptop
  var sandbox: Sandbox { laptop.sandbox }
  private let polkit: MockPolkit
  private var agent: Program

  init() throws {
    let sandbox = try Sandbox()
    polkit = try MockPolkit(on: sandbox.startBus())
    try sandbox.startTPM()
    try sandbox.write("max-misses = 100", to: "/etc/whorl.conf")
    laptop = try Laptop(.verifying, in: sandbox, flags: Sandbox.tpmFlags)
    try laptop.store("guarded", "biometry-current-set")
    try sandbox.createKey("laptop")
    agent = try sandbox.startAgent()
    try waitUntilReady()
  }

  func kill(_ process: Process) throws { try sandbox.must("kill -KILL " + pid(of: process)) }

  /// whorld starts its reader process by itself.
  func restart(_ process: Process) throws {
    switch process {
    case .reader: break
    case .daemon:
      try laptop.daemon.finish()
      try laptop.restart()
    case .agent:
      try agent.finish()
      agent = try sandbox.startAgent()
    }
    try waitUntilReady()
  }

  /// The process's private memory, and the number of its open descriptors.
  func footprint(of process: Process) throws -> (kilobytes: Int, descriptors: Int) {
    // Let the reader close, and the connections of the last request end.
    try eventually("the reader closing") { !laptop.reader.isOpen }
    sleep(1)
    let folder = sandbox.outside("/proc/" + (try pid(of: process)))
    let memory = try #require(Files.text(folder + "/status")?.lines.first { $0.hasPrefix("RssAnon:") })
    return (try #require(Int(memory.words[1])), try Files.list(folder + "/fd").count)
  }

  private func pid(of process: Process) throws -> String { try sandbox.must("pidof -s " + process.rawValue).trimmed }

  /// Waits until a program's call on the bus gets a prompt, which takes the daemon, its reader and the agent.
  ///
  /// The virtual driver queues a touch that no scan has taken. The prompt stays open for long enough to use that up.
  private func waitUntilReady() throws {
    try eventually("a prompt for a program", within: 60) {
      let request = try laptop.terminal(SoakRequest.program.script)
      defer { request.hangUp() }
      try eventually("a prompt or a refusal", within: 60) { request.hasEnded(orShows: SoakRequest.program.invitation) }
      usleep(300_000)
      return request.status == nil && !request.output.contains("No match")
    }
  }
}

extension Program {
  func hasEnded(orShows text: String) -> Bool { status != nil || output.contains(text) }

  /// Ends the program and all that it has started, as closing its terminal would.
  func hangUp() {
    for pid in descendants { kill(pid, SIGKILL) }
    _ = try? finish()
  }
}
