import Foundation

/// A sensor for libfprint's goodixmoc driver.
///
/// The sensor reports a finger that is still down as a new touch, and reports a lift only when an enrolment asks.
package struct GoodixSensor: Sensor {
  private enum Command: UInt8 {
    case addToEnrolment = 0xA0
    case startEnrolment, capture, checkDuplicate, commitEnrolment, identify, list, delete
    case acknowledge = 0xAA
    case waitForLift = 0xB0
    case configure = 0xC0
    case version = 0xD0
    case shieldPowerButton = 0xE0
  }

  private static let success: UInt8 = 0
  private static let failure: UInt8 = 0x80

  package let model = SensorModel.goodixmoc
  /// How many of the coming opens get a damaged answer.
  package var opensToFail = 0
  /// How many of the coming opens get no answer.
  package var opensToIgnore = 0
  /// How many seconds the sensor takes over a command, by the command's first two bytes.
  package var delays: [[UInt8]: Double] = [:]
  package var finger: String? { didSet { answerWaitingCommand() } }
  package private(set) var opens = 0
  package private(set) var captures = 0
  package private(set) var listeningSince: Date?
  package var templates: [Template] = []

  private var lastCaptured = ""
  private var waitingCommand: Command? { didSet { listeningSince = waitingCommand == .capture ? Date() : nil } }
  private var outbox: [[UInt8]] = []

  package mutating func reset() {
    waitingCommand = nil
    outbox = []
  }

  package mutating func send(on endpoint: UInt8) -> [UInt8]? { outbox.isEmpty ? nil : outbox.removeFirst() }

  /// A packet is 8 bytes of header, the payload and a CRC-32. A new command replaces one that was waiting.
  package mutating func receive(_ packet: [UInt8]) {
    guard packet.count >= 12, let command = Command(rawValue: packet[0]) else { return }
    let variant = packet[1]
    let payload = Array(packet.dropFirst(8).dropLast(4))
    reset()
    // Do not delay these two commands: their recorded times are those of the user, not of the sensor.
    if command != .capture, command != .waitForLift {
      Thread.sleep(forTimeInterval: delays[[packet[0], variant]] ?? 0)
    }
    reply(to: .acknowledge, [Self.success, command.rawValue])
    switch command {
    case .version: reportVersion()
    case .configure: reply(to: command, [Self.success, 0, UInt8(SensorModel.capacity)])
    case .shieldPowerButton: reply(to: command, variant: variant, [Self.success])
    case .list: reply(to: command, [Self.success, UInt8(templates.count)] + templates.flatMap(\.record))
    case .startEnrolment: reply(to: command, [Self.success] + (0..<32).map { _ in .random(in: 0...255) })
    case .addToEnrolment: reply(to: command, [Self.success, 0, 0])
    case .checkDuplicate: reply(to: command, match.map { [Self.failure] + $0.record } ?? [Self.success])
    case .identify:
      let score = [UInt8](repeating: 0, count: 7)
      reply(to: command, match.map { [Self.success] + score + $0.record } ?? [Self.failure])
    case .commitEnrolment:
      templates.append(Template(finger: lastCaptured, record: payload))
      reply(to: command, [Self.success])
    case .delete:
      let deletesAll = variant == 1
      templates.removeAll { deletesAll || Self.id(in: $0.record) == Self.id(in: payload) }
      reply(to: command, [Self.success])
    case .capture, .waitForLift:
      waitingCommand = command
      answerWaitingCommand()
    case .acknowledge: break
    }
  }

  private static func id(in record: [UInt8]) -> ArraySlice<UInt8> { record.dropFirst(38).prefix(32) }

  private var match: Template? { templates.first { $0.finger == lastCaptured } }

  private mutating func reportVersion() {
    opens += 1
    guard opensToIgnore == 0 else { return opensToIgnore -= 1 }
    guard opensToFail == 0 else {
      opensToFail -= 1
      return outbox.append(Self.packet(.version, variant: 0, [Self.success]).dropLast(4) + [0, 0, 0, 0])
    }
    reply(to: .version, [Self.success, 0, 0] + "APP".utf8 + [UInt8](repeating: 0, count: 107))
  }

  private mutating func answerWaitingCommand() {
    switch (waitingCommand, finger) {
    case (.capture, let finger?):
      let quality: UInt8 = 100
      let coverage: UInt8 = 100
      lastCaptured = finger
      captures += 1
      reply(to: .capture, [Self.success, quality, coverage])
    case (.waitForLift, nil): reply(to: .waitForLift, [Self.success])
    default: return
    }
    waitingCommand = nil
  }

  private mutating func reply(to command: Command, variant: UInt8 = 0, _ payload: [UInt8]) {
    outbox.append(Self.packet(command, variant: variant, payload))
  }

  /// Builds a packet. The header's last two bytes are its checksum, which stays zero because the driver ignores it.
  private static func packet(_ command: Command, variant: UInt8, _ payload: [UInt8]) -> [UInt8] {
    let body = [command.rawValue, variant, 0, 0] + UInt16(payload.count + 4).bytes + [0, 0] + payload
    let remainder = body.reduce(UInt32.max) { remainder, byte in
      (0..<8).reduce(remainder ^ UInt32(byte)) { bits, _ in bits >> 1 ^ (bits & 1 == 0 ? 0 : 0xEDB8_8320) }
    }
    return body + (~remainder).bytes
  }
}

extension FixedWidthInteger {
  /// The integer's bytes, least significant first, as in USB.
  var bytes: [UInt8] { withUnsafeBytes(of: littleEndian, Array.init) }

  init(bytes: some Sequence<UInt8>) { self = bytes.reversed().reduce(0) { $0 << 8 | Self($1) } }
}
