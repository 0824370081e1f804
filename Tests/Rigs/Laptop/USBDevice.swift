import Foundation

/// The USB side of the sensor, in the usbredir protocol through which QEMU attaches a device on a socket.
package struct USBDevice {
  private enum Kind: UInt32 {
    case hello, connect, disconnect, reset, interfaces, endpoints
    case setConfiguration, getConfiguration, configurationStatus
    case setAlternative, getAlternative, alternativeStatus
    case startInterrupts = 15
    case stopInterrupts, interruptStatus
    case cancel = 21
    case control = 100
    case bulk
    case interrupt = 103
  }

  private enum Status: UInt8 {
    case success, cancelled
    case stalled = 4
  }

  private static let strings = ["Whorl's tests", "Emulated fingerprint sensor", "EMULATED_MOC_B0"]

  package var sensor: any Sensor
  /// If this is not nil, the sensor takes so many more commands, and then holds its replies back.
  package var commandsUntilStall: Int?
  /// If true, the serial number cannot be read, which makes the driver's probe fail.
  package var hidesSerialNumber = false

  private var inbox: [UInt8] = []
  private var outbox: [UInt8] = []
  private var hasGreeted = false
  /// The host's bulk reads that wait for the sensor.
  private var reads: [(id: UInt64, endpoint: UInt8)] = []
  private var sendsInterrupts = false

  init(_ model: SensorModel) { sensor = model.makeSensor() }

  /// The sensor, for the faults that only the Goodix one can be given.
  package var goodix: GoodixSensor {
    get { sensor as? GoodixSensor ?? GoodixSensor() }
    set { sensor = newValue }
  }

  private var vendorAndProduct: [UInt8] { sensor.model.ids.vendor.bytes + sensor.model.ids.product.bytes }

  /// Each endpoint's address, its type as USB numbers them, and the milliseconds between its polls.
  private var endpoints: [(address: UInt8, type: UInt8, interval: UInt8)] {
    sensor.model.bulkEndpoints.map { ($0, 2, 0) } + (sensor.model.interruptEndpoint.map { [($0, 3, 4)] } ?? [])
  }

  /// Resets the device, and queues usbredir's hello. Call this for each new connection.
  mutating func powerOn() {
    inbox = []
    reads = []
    sendsInterrupts = false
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
    if commandsUntilStall != 0 { sendSensorsReplies() }
    defer { outbox = [] }
    return outbox
  }

  private mutating func sendSensorsReplies() {
    for read in reads {
      guard let packet = sensor.send(on: read.endpoint) else { continue }
      reads.removeAll { $0.id == read.id }
      finishBulk(read.id, on: read.endpoint, length: packet.count, data: packet)
    }
    if sendsInterrupts, let endpoint = sensor.model.interruptEndpoint, let packet = sensor.send(on: endpoint) {
      send(.interrupt, [endpoint, Status.success.rawValue] + UInt16(packet.count).bytes + packet)
    }
  }

  private mutating func handle(_ kind: Kind?, id: UInt64, body: [UInt8]) {
    switch kind {
    case .hello: announce()
    case .reset: sensor.reset()
    case .setConfiguration, .getConfiguration: send(.configurationStatus, id: id, [Status.success.rawValue, 1])
    case .setAlternative, .getAlternative: send(.alternativeStatus, id: id, [Status.success.rawValue, 0, 0])
    case .control: answerControl(id, setup: body)
    case .bulk where body[0] & 0x80 != 0: reads.append((id, body[0]))
    case .bulk:
      let packet = Array(body.dropFirst(10))
      commandsUntilStall = commandsUntilStall.map { max($0 - 1, 0) }
      sensor.receive(packet)
      finishBulk(id, on: body[0], length: packet.count)
    case .startInterrupts, .stopInterrupts:
      sendsInterrupts = kind == .startInterrupts
      send(.interruptStatus, id: id, [Status.success.rawValue, body[0]])
    case .cancel:
      guard let index = reads.firstIndex(where: { $0.id == id }) else { return }
      finishBulk(id, on: reads.remove(at: index).endpoint, .cancelled)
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
    let unused: UInt8 = 255
    var types = (0..<32).map { $0 % 16 == 0 ? control : unused }
    var intervals = zeros
    for endpoint in endpoints {
      let slot = Int(endpoint.address >> 3 & 16 | endpoint.address & 15)
      types[slot] = endpoint.type
      intervals[slot] = endpoint.interval
    }
    send(.endpoints, types + intervals + zeros + types.flatMap { _ in UInt16(64).bytes })

    let fullSpeed: UInt8 = 1
    send(.connect, [fullSpeed, 0xEF, 0, 0] + vendorAndProduct)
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
    case (device, _): return [18, device, 0, 2, 0xEF, 0, 0, 64] + vendorAndProduct + [0, 1, 1, 2, 3, 1]
    case (configuration, _):
      let interface: [UInt8] = [9, 4, 0, 0, UInt8(endpoints.count), 0xFF, 0, 0, 0]
      let body = interface + endpoints.flatMap { [7, 5, $0.address, $0.type, 64, 0, $0.interval] }
      return [9, configuration, UInt8(9 + body.count), 0, 1, 1, 0, 0xA0, 50] + body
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
