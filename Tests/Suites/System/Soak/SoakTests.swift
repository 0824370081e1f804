import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// Many requests at every door, while the daemon, its reader process and the agent are killed at random.
@Suite(.sandboxed) final class SoakTests {
  private typealias Process = SoakedLaptop.Process

  /// Growth shows only in a process that lives on. So the first stretch kills all three, and each of the others spares
  /// one and measures it. The reader process ends with the daemon.
  private static let stretches: [(requests: Int, victims: [Process], measured: Process?)] = [
    (4000, Process.allCases, nil), (2000, [.daemon, .reader], .agent), (2000, [.reader, .agent], .daemon),
    (2000, [.agent], .reader),
  ]
  private static let requestsPerKill = 40
  private static let allowedGrowthInKilobytes = 512

  private let machine: SoakedLaptop
  private var laptop: Laptop { machine.laptop }
  private var random = Seeded(30)
  /// The value of the secret `counter`, which the soak keeps replacing.
  private var stored = 0
  private var kills: [Process: Int] = [:]

  init() throws { machine = try SoakedLaptop() }

  @Test func `nobody gets in without a match, nothing is lost, and no process grows`() throws {
    try laptop.sandbox.must("printf 0 | whorl secret set counter --access none", as: "alice")
    for stretch in Self.stretches {
      let count = rounds(stretch.requests / 20, long: stretch.requests)
      // The first requests of each kind load code and fill buffers, which is not growth.
      try makeRequests(count / 4, killing: stretch.victims)
      for kind in SoakRequest.allCases { try approve(kind) }
      let before = try stretch.measured.map(machine.footprint)
      try makeRequests(count - count / 4, killing: stretch.victims)
      guard let process = stretch.measured, let before else { continue }
      let after = try machine.footprint(of: process)
      print("\(process.rawValue): \(before) before \(count - count / 4) requests, and \(after) after them")
      #expect(after.descriptors <= before.descriptors, "\(process)")
      #expect(after.kilobytes <= before.kilobytes + Self.allowedGrowthInKilobytes, "\(process)")
    }
    print("kills:", Process.allCases.map { "\($0.rawValue) \(kills[$0] ?? 0)" }.joined(separator: ", "))
    #expect(kills.count == Process.allCases.count)

    try laptop.reboot()
    try laptop.sandbox.openVault()
    #expect(try readCounter() == stored && laptop.status()["warnings"] as? [String] == [])
    for kind in [SoakRequest.secret, .signature] { try approve(kind) }
  }

  private func makeRequests(_ count: Int, killing victims: [Process]) throws {
    for _ in 0..<count {
      let victim = random.below(Self.requestsPerKill) == 0 ? random.pick(victims) : nil
      let kind = random.pick(SoakRequest.allCases)
      switch (random.below(10), victim) {
      case (0, _): try replaceCounter(killing: victim)
      case (let roll, let victim?): try disturb(kind, touchingWith: roll < 5 ? "alice" : "stranger", killing: victim)
      case (1, nil), (2, nil): try refuse(kind)
      default: try approve(kind)
      }
    }
  }

  // MARK: Requests that nothing disturbs

  private func approve(_ kind: SoakRequest) throws {
    let request = try laptop.terminal(kind.script).expect(kind.invitation)
    try laptop.reader.touch("alice")
    try request.expect(SoakRequest.approval).finish()
  }

  private func refuse(_ kind: SoakRequest) throws {
    let missesLeft = try #require(try laptop.missesLeft())
    let request = try laptop.terminal(kind.script).expect(kind.invitation)
    try laptop.reader.touch("stranger")
    try eventually("the miss of \(kind) being counted") { try laptop.missesLeft() == missesLeft - 1 }
    request.hangUp()
    try #require(!request.output.contains(SoakRequest.approval), "\(kind)")
  }

  // MARK: Requests during a kill

  private func kill(_ victim: Process, withinMilliseconds limit: Int) throws {
    usleep(UInt32(random.below(limit * 1000)))
    try machine.kill(victim)
    kills[victim, default: 0] += 1
  }

  /// Kills the victim as the request starts, while it listens, or just after the touch.
  private func disturb(_ kind: SoakRequest, touchingWith finger: String, killing victim: Process) throws {
    let moment = random.below(3)
    let request = try laptop.terminal(kind.script)
    if moment == 0 { try kill(victim, withinMilliseconds: 30) }
    try? eventually("the invitation", within: 1) { request.hasEnded(orShows: kind.invitation) }
    if moment == 1 { try kill(victim, withinMilliseconds: 3) }
    laptop.reader.sendIfOpen("SCAN " + finger)
    if moment == 2 { try kill(victim, withinMilliseconds: 3) }
    try? eventually("the request's end", within: 1) { request.status != nil }
    if kind != .sudo { request.hangUp() }
    let wasApproved = request.output.contains(SoakRequest.approval)
    try #require(finger == "alice" || !wasApproved, "\(kind), killing \(victim)")

    if kind == .sudo, !wasApproved {
      try request.expect("password for alice").type("alice-secret\n")
      try request.expect(SoakRequest.approval).finish()
    }
    try machine.restart(victim)
  }

  private func replaceCounter(killing victim: Process?) throws {
    let next = stored + 1
    let replacing = try laptop.sandbox.start("printf \(next) | whorl secret set counter", as: "alice")
    if let victim { try kill(victim, withinMilliseconds: 30) }
    let (status, output) = try replacing.finish()
    if let victim { try machine.restart(victim) }
    let value = try readCounter()
    try #require(status == 0 || victim == .daemon, "\(output)")
    try #require(value == next || (status != 0 && value == stored))
    stored = value
  }

  private func readCounter() throws -> Int {
    try #require(Int(try laptop.sandbox.must("whorl secret get counter", as: "alice")))
  }
}
