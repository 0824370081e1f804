import Foundation
import WhorlAgent
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Stands in for whorl-relay and for a CTAP client behind it, where there is no /dev/uhid. LaptopTests has the
/// real ones.
package final class RelayStandIn {
  package static let clientHash = [UInt8](repeating: 7, count: 32)

  private let listener: Descriptor
  private var socket: Descriptor?
  package private(set) var channel: [UInt8] = [255, 255, 255, 255]
  package private(set) var keepAlives = 0

  /// Makes the relay's socket, which switches passkeys on.
  package init(in sandbox: Sandbox) throws {
    listener = try Descriptor(listeningAt: sandbox.outside("/run/whorl/passkeys"), mode: 0o666)
  }

  /// Waits for the agent, and opens a channel.
  package func accept() throws {
    socket = nil
    try eventually("the agent connecting") { !waitForInput(on: [listener.number], until: Deadline(in: 0)).isEmpty }
    socket = Descriptor(owning: whorl_accept(listener.number))
    _ = fcntl(socket?.number ?? -1, F_SETFL, 0)
    try send(0x86, randomBytes(8), on: [255, 255, 255, 255])
    channel = Array(try receive()[8..<12])
  }

  package func send(_ command: UInt8, _ payload: [UInt8] = [], on other: [UInt8]? = nil) throws {
    var reports = [[command, UInt8(payload.count >> 8), UInt8(payload.count & 255)] + payload.prefix(57)]
    for start in stride(from: 57, to: payload.count, by: 59) {
      reports.append([UInt8(reports.count - 1)] + payload[start...].prefix(59))
    }
    for report in reports {
      let padding = [UInt8](repeating: 0, count: 60 - report.count)
      try Descriptor.write((other ?? channel) + report + padding, to: socket?.number ?? -1)
    }
  }

  /// The next message that is not a keep-alive.
  package func receive() throws -> [UInt8] {
    var first = try report()
    while first[4] == 0xBB {
      keepAlives += 1
      first = try report()
    }
    let length = Int(first[5]) << 8 | Int(first[6])
    var payload = Array(first[7...])
    while payload.count < length { payload += try report()[5...] }
    return Array(payload.prefix(length))
  }

  /// A CTAP response: its status, and its fields.
  package func response() throws -> (status: UInt8, fields: CBOR) {
    let message = try receive()
    return (message[0], message.count > 1 ? try CBOR(decoding: Array(message.dropFirst())) : .other)
  }

  package func startRegistration(site: String = "example.org", user: String, _ others: [CBOR: CBOR] = [:]) throws {
    let fields: [CBOR: CBOR] = [
      1: .bytes(Self.clientHash), 2: .map(["id": .text(site)]),
      3: .map(["id": .bytes(Array(user.utf8)), "name": .text(user)]),
      4: .array([.map(["alg": -7, "type": "public-key"])]), 7: .map(["rk": .bool(true)]),
    ]
    try send(0x90, [1] + CBOR.map(fields.merging(others) { $1 }).encoded)
  }

  package func startSignIn(site: String = "example.org", allowing ids: [[UInt8]] = [], silently: Bool = false) throws {
    let fields: [CBOR: CBOR] = [
      1: .text(site), 2: .bytes(Self.clientHash), 3: .credentials(ids), 5: .map(["up": .bool(!silently)]),
    ]
    try send(0x90, [2] + CBOR.map(fields).encoded)
  }

  private func report() throws -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: 64)
    guard let socket, !waitForInput(on: [socket.number], until: Deadline(in: 20_000)).isEmpty,
      recv(socket.number, &bytes, 64, Int32(MSG_WAITALL)) == 64
    else { throw RigError("no report from the agent") }
    return bytes
  }
}

extension CBOR {
  package static func credentials(_ ids: [[UInt8]]) -> CBOR {
    .array(ids.map { .map(["id": .bytes($0), "type": "public-key"]) })
  }

  package subscript(key: CBOR) -> CBOR? { if case .map(let pairs) = self { pairs[key] } else { nil } }
  package var content: [UInt8] { if case .bytes(let bytes) = self { bytes } else { [] } }

  /// The new credential's id, if this value is the response to a registration.
  package var newCredentialID: [UInt8] { Array((self[2]?.content ?? []).dropFirst(55).prefix(32)) }
}
