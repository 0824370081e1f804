import Foundation

/// A sensor for libfprint's elanmoc driver.
///
/// The driver does not tell the sensor of a cancel, but only stops reading. So this sensor stays armed, and keeps the
/// result of a later touch until the host reads it, aborts, or resets the device. A finger that is still down counts as
/// a new touch.
package struct ElanSensor: Sensor {
  /// The third byte of a command that begins with `40 FF`.
  private enum Command: UInt8 {
    case status, enrol, abort
    case count = 0x04
    case commit = 0x11
    case delete = 0x13
    case setMode
    case checkEnrolled = 0x22
    case match = 0x73
  }

  static let replyEndpoint: UInt8 = 0x83
  /// The answers to the commands that wait for a finger come here.
  static let fingerEndpoint: UInt8 = 0x84
  /// A record is two zeros, a length and the driver's name for the print.
  private static let recordLength = 95

  package let model = SensorModel.elanmoc
  package var finger: String? { didSet { readFinger() } }
  package var templates: [Template] = []
  package private(set) var opens = 0
  package private(set) var captures = 0
  package private(set) var listeningSince: Date?

  private var armedFor: Command? { didSet { listeningSince = armedFor.map { _ in Date() } } }
  private var lastCaptured = ""
  private var outboxes: [UInt8: [UInt8]] = [:]

  package mutating func reset() {
    armedFor = nil
    outboxes = [:]
  }

  package mutating func send(on endpoint: UInt8) -> [UInt8]? { outboxes.removeValue(forKey: endpoint) }

  package mutating func receive(_ packet: [UInt8]) {
    switch Array(packet.prefix(2)) {
    case [0x40, 0x19]:
      opens += 1
      let firmwareVersion: [UInt8] = [1, 0]
      outboxes[Self.replyEndpoint] = firmwareVersion
    case [0x00, 0x0C]:
      let widthAndHeight: [UInt8] = [80, 0, 80, 0]
      outboxes[Self.replyEndpoint] = widthAndHeight
    case [0x43, 0x21]:
      let emptySlot: [UInt8] = [0x43, 0xFE]
      let template = templates.dropFirst(Int(packet[2])).first
      outboxes[Self.replyEndpoint] = template.map { [0x43, 0] + $0.record } ?? emptySlot
    case [0x40, 0xFF]: if let command = Command(rawValue: packet[2]) { perform(command, packet) }
    default: break
    }
  }

  private mutating func perform(_ command: Command, _ packet: [UInt8]) {
    func record(at offset: Int) -> [UInt8] { Array(packet.dropFirst(offset).prefix(Self.recordLength)) }
    let ready: UInt8 = 3
    switch command {
    case .status: reply(ready)
    case .setMode, .checkEnrolled: reply(0)
    case .count: reply(UInt8(templates.count))
    case .abort: reset()
    case .commit:
      templates.append(Template(finger: lastCaptured, record: record(at: 5)))
      reply(0)
    case .delete:
      templates.removeAll { $0.record == record(at: 3) }
      reply(0)
    case .enrol, .match:
      armedFor = command
      readFinger()
    }
  }

  private mutating func readFinger() {
    guard let finger, let command = armedFor else { return }
    let miss: UInt8 = 0xFD
    let slot = templates.firstIndex { $0.finger == finger }.map(UInt8.init)
    armedFor = nil
    lastCaptured = finger
    captures += 1
    outboxes[Self.fingerEndpoint] = [0x40, command == .match ? slot ?? miss : 0]
  }

  private mutating func reply(_ status: UInt8) { outboxes[Self.replyEndpoint] = [0x40, status] }
}
