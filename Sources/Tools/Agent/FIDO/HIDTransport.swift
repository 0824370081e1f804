import WhorlWire

/// CTAPHID, section 11.2 of CTAP: messages in reports of 64 bytes, on channels, one transaction at a time.
///
/// This type does no I/O: each event's method returns the actions for the caller to perform. It holds at most one
/// message, however many channels there are.
package struct HIDTransport {
  package enum Action: Equatable {
    case send([UInt8])
    /// Answer this CTAP command, and then call `finish`.
    case start([UInt8], channel: UInt32)
    /// Cancel the running command. `finish` must still be called when it has ended.
    case cancel
  }

  private enum Command: UInt8 {
    case ping = 0x81
    case initialize = 0x86
    case cbor = 0x90
    case cancel = 0x91
    case keepAlive = 0xBB
    case error = 0xBF
  }

  private struct PartialMessage {
    let channel: UInt32
    let command: UInt8
    let length: Int
    var bytes: [UInt8]
    var nextSequence: UInt8 = 0
    var silentTicks = 0
  }

  private enum State {
    case idle
    case receiving(PartialMessage)
    case running(channel: UInt32)
    /// A cancelled command has not finished yet, and its client is not waiting for the response.
    case abandoned
  }

  package static let reportSize = 64
  /// How often to call `tick`. CTAP requires a keep-alive at least every 100 ms.
  static let tickInterval = Duration.milliseconds(80)

  private static let broadcast = UInt32.max
  private static let firstPayload = reportSize - 7
  private static let laterPayload = reportSize - 5
  private static let largestMessage = firstPayload + 128 * laterPayload
  private static let mostSilentTicks = 12

  private var state = State.idle
  /// The latest channel that was given to a client. Channels are numbered from 1.
  private var lastChannel: UInt32 = 0

  package init() {}

  /// While this is false, `tick` does nothing.
  var needsTicks: Bool { if case .idle = state { false } else { true } }

  /// Handles one report from a client. `report` has `reportSize` bytes.
  package mutating func receive(_ report: [UInt8]) -> [Action] {
    guard report != lastClientClosedReport else { return abandonTransaction() }
    let channel = report.prefix(4).reduce(0) { $0 << 8 | UInt32($1) }
    let isFirstReport = report[4] & 0x80 != 0
    guard isFirstReport else { return continueMessage(on: channel, sequence: report[4], with: report.dropFirst(5)) }
    let length = Int(report[5]) << 8 | Int(report[6])
    return beginMessage(
      PartialMessage(
        channel: channel, command: report[4], length: length, bytes: Array(report.dropFirst(7).prefix(length))))
  }

  package mutating func finish(with response: [UInt8]) -> [Action] {
    defer { state = .idle }
    guard case .running(let channel) = state else { return [] }
    return Self.send(.cbor, response, on: channel)
  }

  package mutating func tick() -> [Action] {
    switch state {
    case .idle, .abandoned: return []
    case .running(let channel):
      let waitingForUser: UInt8 = 2
      return Self.send(.keepAlive, [waitingForUser], on: channel)
    case .receiving(var message):
      message.silentTicks += 1
      guard message.silentTicks <= Self.mostSilentTicks else { return dropMessage(message, because: .timeout) }
      state = .receiving(message)
      return []
    }
  }

  private mutating func beginMessage(_ message: PartialMessage) -> [Action] {
    let channel = message.channel
    let isKnown = channel != 0 && channel <= lastChannel
    if Command(rawValue: message.command) == .initialize, isKnown || channel == Self.broadcast {
      return initialize(message)
    }
    guard isKnown else { return Self.fail(.invalidChannel, on: channel) }

    switch (state, Command(rawValue: message.command)) {
    case (.running(channel), .cancel): return [.cancel]
    case (.receiving(let earlier), .cancel) where earlier.channel == channel: return abandonTransaction()
    case (_, .cancel): return []
    case (.receiving(let earlier), _) where earlier.channel == channel:
      return dropMessage(earlier, because: .invalidSequence)
    case (.receiving, _), (.running, _), (.abandoned, _): return Self.fail(.channelBusy, on: channel)
    case (.idle, _):
      guard message.length <= Self.largestMessage else { return Self.fail(.invalidLength, on: channel) }
      return advance(message)
    }
  }

  private mutating func continueMessage(on channel: UInt32, sequence: UInt8, with payload: ArraySlice<UInt8>)
    -> [Action]
  {
    guard case .receiving(var message) = state, message.channel == channel else { return [] }
    guard sequence == message.nextSequence else { return dropMessage(message, because: .invalidSequence) }
    message.bytes += payload.prefix(message.length - message.bytes.count)
    message.nextSequence += 1
    message.silentTicks = 0
    return advance(message)
  }

  private mutating func advance(_ message: PartialMessage) -> [Action] {
    state = .receiving(message)
    guard message.bytes.count == message.length else { return [] }
    switch Command(rawValue: message.command) {
    case .ping:
      state = .idle
      return Self.send(.ping, message.bytes, on: message.channel)
    case .cbor where message.bytes.isEmpty: return dropMessage(message, because: .invalidLength)
    case .cbor:
      state = .running(channel: message.channel)
      return [.start(message.bytes, channel: message.channel)]
    default: return dropMessage(message, because: .invalidCommand)
    }
  }

  /// Handles CTAPHID_INIT. A new client gets a channel, even while another client is being served. If a client sends
  /// this on its own channel, any transaction on that channel is abandoned.
  private mutating func initialize(_ message: PartialMessage) -> [Action] {
    guard message.length == 8 else { return Self.fail(.invalidLength, on: message.channel) }
    var actions: [Action] = []
    switch state {
    case .running(message.channel): actions = abandonTransaction()
    case .receiving(let earlier) where earlier.channel == message.channel: actions = abandonTransaction()
    default: break
    }
    if message.channel == Self.broadcast { lastChannel = min(lastChannel + 1, Self.broadcast - 1) }
    let assigned = message.channel == Self.broadcast ? lastChannel : message.channel
    // The transport's version, the device's in three parts, and its abilities: CBOR, and no U2F.
    let description: [UInt8] = [2, 1, 0, 0, 0x04 | 0x08]
    return actions + Self.send(.initialize, message.bytes + Self.bytes(of: assigned) + description, on: message.channel)
  }

  private mutating func abandonTransaction() -> [Action] {
    switch state {
    case .idle, .abandoned: return []
    case .receiving:
      state = .idle
      return []
    case .running:
      state = .abandoned
      return [.cancel]
    }
  }

  private mutating func dropMessage(_ message: PartialMessage, because problem: CTAPStatus) -> [Action] {
    state = .idle
    return Self.fail(problem, on: message.channel)
  }

  private static func fail(_ problem: CTAPStatus, on channel: UInt32) -> [Action] {
    send(.error, [problem.rawValue], on: channel)
  }

  private static func send(_ command: Command, _ payload: [UInt8], on channel: UInt32) -> [Action] {
    let length = Array(bytes(of: UInt32(payload.count)).suffix(2))
    var parts = [[command.rawValue] + length + payload.prefix(firstPayload)]
    for (sequence, start) in stride(from: firstPayload, to: payload.count, by: laterPayload).enumerated() {
      parts.append([UInt8(truncatingIfNeeded: sequence)] + payload[start...].prefix(laterPayload))
    }
    return parts.map { .send(bytes(of: channel) + $0 + [UInt8](repeating: 0, count: reportSize - 4 - $0.count)) }
  }

  private static func bytes(of number: UInt32) -> [UInt8] { withUnsafeBytes(of: number.bigEndian, Array.init) }
}
