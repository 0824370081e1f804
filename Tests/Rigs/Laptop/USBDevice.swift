import Foundation

/// The USB side of the sensor, in the usbredir protocol through which QEMU attaches a device on a socket.
package struct USBDevice {
  private enum Kind: UInt32 {
    case hello, connect, disconnect, reset, interfaces, endpoints
    case setConfiguration, getConfiguration, configurationStatus
    case setAlternative, getAlternative, alternativeStatus
    case cancel = 21
    case control = 100
    case bulk
  }

  private enum Status: UInt8 {
    case success, cancelled
    case stalled = 4
  }

  private static let vendorAndProduct = UInt16(0x27C6).bytes + UInt16(0x6496).bytes
  private static let inEndpoint: UInt8 = 0x83
  private static let outEndpoint: UInt8 = 0x01
  private static let strings = ["Whorl's tests", "Emulated fingerprint sensor", "EMULATED_MOC_B0"]

  package var sensor = GoodixSensor()
  /// If true, the serial number cannot be read, which makes the driver's probe fail.
  package var hidesSerialNumber = false

  private var inbox: [UInt8] = []
  private var outbox: [UInt8] = []
  private var hasGreeted = false
  /// The ids of the host's reads that wait for the sensor.
  private var reads: [UInt64] = []

  /// Resets the device, and queues usbredir's hello. Call this for each new connection.
  mutating func powerOn() {
    inbox = []
    reads = []
    hasGreeted = false
    sensor.reset()
    // Announce packet sizes, 64-bit ids and 32-bit lengths: QEMU's xHCI takes no device without these capabilities.
    let capabilities: UInt32 = 1 << 4 | 1 << 5 | 1 << 6
    outbox = Kind.hello.rawValue.bytes + UInt32(68).bytes + UInt32(0).bytes
    outbox += [UInt8](repeating: 0, count: 64) + capabilities.bytes
  }

  /// Takes what QEMU has sent, and returns what to send back.
  mutating func exchange(_ received: [UInt8]) -> [UInt8] {
    inbox += received
    while inbox.count >= 8 {
      let headerLength = hasGreeted ? 16 : 12
      let end = headerLength + Int(UInt32(bytes: inbox[4..<8]))
      guard inbox.count >= end else { break }
      let kind = Kind(rawValue: UInt32(bytes: inbox[..<4]))
      handle(kind, id: UInt64(bytes: inbox[8..<headerLength]), body: Array(inbox[headerLength..<end]))
      inbox.removeFirst(end)
    }
    while !reads.isEmpty, let packet = sensor.send() {
      finishBulk(reads.removeFirst(), on: Self.inEndpoint, length: packet.count, data: packet)
    }
    defer { outbox = [] }
    return outbox
  }

  private mutating func handle(_ kind: Kind?, id: UInt64, body: [UInt8]) {
    switch kind {
    case .hello: announce()
    case .reset: sensor.reset()
    case .setConfiguration, .getConfiguration: send(.configurationStatus, id: id, [Status.success.rawValue, 1])
    case .setAlternative, .getAlternative: send(.alternativeStatus, id: id, [Status.success.rawValue, 0, 0])
    case .control: answerControl(id, setup: body)
    case .bulk where body[0] == Self.inEndpoint: reads.append(id)
    case .bulk:
      let packet = Array(body.dropFirst(10))
      sensor.receive(packet)
      finishBulk(id, on: Self.outEndpoint, length: packet.count)
    case .cancel where reads.contains(id):
      reads.removeAll { $0 == id }
      finishBulk(id, on: Self.inEndpoint, .cancelled)
    default: break
    }
  }

  private mutating func announce() {
    hasGreeted = true
    let zeros = [UInt8](repeating: 0, count: 32)
    let vendorClass = [0xFF] + zeros.dropFirst()
    send(.interfaces, UInt32(1).bytes + zeros + vendorClass + zeros + zeros)

    // The table has a slot for each endpoint: 16 for the OUT endpoints, and then 16 for the IN endpoints.
    let control: UInt8 = 0
    let bulk: UInt8 = 2
    let unused: UInt8 = 255
    let types = (0..<32).map { [0: control, 16: control, 1: bulk, 19: bulk][$0] ?? unused }
    send(.endpoints, types + zeros + zeros + types.flatMap { _ in UInt16(64).bytes })

    let fullSpeed: UInt8 = 1
    send(.connect, [fullSpeed, 0xEF, 0, 0] + Self.vendorAndProduct)
  }

  /// Answers a control transfer. `setup` holds the endpoint, request, request type and status, and then the 16-bit
  /// value, index and length.
  private mutating func answerControl(_ id: UInt64, setup: [UInt8]) {
    let getStatus: UInt8 = 0
    let getDescriptor: UInt8 = 6
    let answer: [UInt8]? =
      switch setup[1] {
      case getStatus: [0, 0]
      case getDescriptor: descriptor(type: setup[5], index: Int(setup[4]))
      default: []
      }
    let data = Array((answer ?? []).prefix(Int(UInt16(bytes: setup[8..<10]))))
    let status: Status = answer == nil ? .stalled : .success
    send(.control, id: id, setup[..<3] + [status.rawValue] + setup[4..<8] + UInt16(data.count).bytes + data)
  }

  private func descriptor(type: UInt8, index: Int) -> [UInt8]? {
    let device: UInt8 = 1
    let configuration: UInt8 = 2
    let string: UInt8 = 3
    switch (type, index) {
    case (device, _): return [18, device, 0, 2, 0xEF, 0, 0, 64] + Self.vendorAndProduct + [0, 1, 1, 2, 3, 1]
    case (configuration, _):
      let interface: [UInt8] = [9, 4, 0, 0, 2, 0xFF, 0, 0, 0]
      let endpoints: [UInt8] = [Self.inEndpoint, Self.outEndpoint].flatMap { [7, 5, $0, 2, 64, 0, 0] }
      return [9, configuration, 32, 0, 1, 1, 0, 0xA0, 50] + interface + endpoints
    case (string, 0): return [4, string, 0x09, 0x04]
    case (string, 3) where hidesSerialNumber: return nil
    case (string, 1...3):
      let text = Self.strings[index - 1].utf16.flatMap(\.bytes)
      return [UInt8(text.count + 2), string] + text
    default: return nil
    }
  }

  private mutating func finishBulk(
    _ id: UInt64, on endpoint: UInt8, _ status: Status = .success, length: Int = 0, data: [UInt8] = []
  ) {
    let streamAndHighLength = [UInt8](repeating: 0, count: 6)
    send(.bulk, id: id, [endpoint, status.rawValue] + UInt16(length).bytes + streamAndHighLength + data)
  }

  private mutating func send(_ kind: Kind, id: UInt64 = 0, _ body: [UInt8]) {
    outbox += kind.rawValue.bytes + UInt32(body.count).bytes + id.bytes + body
  }
}
