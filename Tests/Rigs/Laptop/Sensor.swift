import Foundation

/// The firmware of a match-on-chip sensor, as far as libfprint's driver for it goes. Fingers are represented by names.
///
/// Where the driver's source does not show what the real firmware does, each sensor does what is hardest on Whorl.
package protocol Sensor: Sendable {
  var model: SensorModel { get }
  /// The finger that is on the sensor.
  var finger: String? { get set }
  /// The stored prints, which outlast a loss of power.
  var templates: [Template] { get set }
  /// How often the driver has opened the sensor.
  var opens: Int { get }
  /// How often the sensor has read a finger.
  var captures: Int { get }
  /// When the sensor began to wait for a finger, or nil if it is not waiting for one.
  var listeningSince: Date? { get }

  /// A USB reset, or a loss of power.
  mutating func reset()
  mutating func receive(_ packet: [UInt8])
  /// The next packet for the host on this IN endpoint.
  mutating func send(on endpoint: UInt8) -> [UInt8]?
}

extension Sensor {
  package var storedFingers: [String] { templates.map(\.finger) }
  var isFull: Bool { templates.count >= SensorModel.capacity }
}

package struct Template: Codable, Sendable {
  package let finger: String
  /// The bytes by which the driver knows the template.
  package let record: [UInt8]

  package init(finger: String, record: [UInt8]) {
    self.finger = finger
    self.record = record
  }
}

/// The emulated sensors, by the names of their drivers.
package enum SensorModel: String, CaseIterable, Sendable {
  case goodixmoc, synaptics, elanmoc

  /// How many prints each sensor holds.
  package static let capacity = 10

  func makeSensor() -> any Sensor {
    switch self {
    case .goodixmoc: GoodixSensor()
    case .synaptics: SynapticsSensor()
    case .elanmoc: ElanSensor()
    }
  }

  var ids: (vendor: UInt16, product: UInt16) {
    switch self {
    case .goodixmoc: (0x27C6, 0x6496)
    case .synaptics: (0x06CB, 0x00BD)
    case .elanmoc: (0x04F3, 0x0C7E)
    }
  }

  /// Addresses with the top bit set are IN endpoints.
  var bulkEndpoints: [UInt8] {
    switch self {
    case .goodixmoc: [0x83, 0x01]
    case .synaptics: [0x01, SynapticsSensor.replyEndpoint]
    case .elanmoc: [0x01, ElanSensor.replyEndpoint, ElanSensor.fingerEndpoint]
    }
  }

  var interruptEndpoint: UInt8? { self == .synaptics ? SynapticsSensor.interruptEndpoint : nil }
}
