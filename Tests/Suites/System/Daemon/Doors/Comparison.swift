import Foundation
import Rig
import Testing
import WhorlSystem

/// Plays one script against fprintd and against whorld, and compares what the clients saw.
///
/// `departures` maps a line of fprintd's transcript to the line that is expected of whorld, for the differences that
/// the manual lists. With `inOrder`, every reply and signal must also cross the bus in the same order.
func compareDaemons(
  _ kind: VirtualReader.Kind = .verifying, inOrder: Bool = true, departures: [String: String] = [:],
  _ script: (Stand) throws -> Void
) throws {
  let transcripts = try [Stand.Server.fprintd, .whorld].map { server in
    let stand = try Stand(server, kind)
    let monitor = inOrder ? try BusMonitor(in: stand.sandbox) : nil
    do { try script(stand) } catch {
      throw RigError("\(server): \(error)\nafter \(stand.transcript.suffix(6))\n\(stand.daemon.output.suffix(600))")
    }
    return stand.transcript + (try monitor?.messages(upToCallBy: stand.me) ?? [])
  }
  let expected = transcripts[0].map { departures[$0] ?? $0 }
  let differences = transcripts[1].difference(from: expected).map { change in
    switch change {
    case .remove(let line, let text, _): "\(line) fprintd: \(text)"
    case .insert(let line, let text, _): "\(line) whorld: \(text)"
    }
  }
  #expect(!expected.isEmpty)
  #expect(differences.isEmpty, "\n\(differences.joined(separator: "\n"))")
}

/// The device's replies and signals, in the order in which the bus carried them.
private struct BusMonitor {
  private let monitor: Program

  init(in sandbox: Sandbox) throws {
    monitor = try sandbox.start("exec dbus-monitor --system --profile").expect("NameLost")
  }

  func messages(upToCallBy client: BusClient) throws -> [String] {
    try client.call("ListActivatableNames", on: .bus)
    try monitor.expect("ListActivatableNames")
    var calls: [String: String] = [:]
    var messages: [String] = []
    for line in monitor.output.lines {
      // A line's fields are the type, time, serial, sender and destination, followed by the serial that a reply
      // answers, or else by the path, interface and member.
      let fields = line.components(separatedBy: "\t")
      if fields.count == 6, let method = calls[fields[4] + " " + fields[5]] { messages.append("reply to " + method) }
      guard fields.count == 8, fields[6] == BusClient.device.interface else { continue }
      if fields[0] == "mc" { calls[fields[3] + " " + fields[2]] = fields[7] }
      if fields[0] == "sig", fields[7] != "VerifyFingerMatched" { messages.append("signal " + fields[7]) }
    }
    #expect(!messages.isEmpty)
    return messages
  }
}
