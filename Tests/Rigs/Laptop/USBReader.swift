import Foundation
import Rig
import Synchronization
import WhorlSystem
import WhorlWire

/// The emulated laptop's USB ports. ports.asl has its firmware describe the first two.
package enum USBPort: Int, CaseIterable, Sendable {
  case fixed = 1
  case removable, undescribed
}

/// A reader of the emulated laptop's, which a test can touch, unplug and plug in. It keeps its prints while it is unplugged.
package final class USBReader: Sendable {
  private struct State {
    var device: USBDevice
    var cable: Descriptor?

    mutating func exchange(_ received: [UInt8] = []) {
      guard let cable else { return }
      try? Descriptor.write(device.exchange(received), to: cable.number)
    }
  }

  private let folder: String
  private let state: Mutex<State>

  /// `folder` has a socket of QEMU's for each port.
  init(_ model: SensorModel, in folder: String) {
    self.folder = folder
    state = Mutex(State(device: USBDevice(model)))
  }

  package var device: USBDevice { state.withLock { $0.device } }
  package var sensor: any Sensor { device.sensor }

  package func change(_ body: (inout USBDevice) -> Void) {
    state.withLock {
      body(&$0.device)
      $0.exchange()
    }
  }

  package func plugIn(at port: USBPort = .fixed) throws {
    let cable = try connect(to: "\(folder)/usb\(port.rawValue)")
    state.withLock {
      $0.cable = cable
      $0.device.powerOn()
      $0.exchange()
    }
    startThread { [self] in
      while let bytes = cable.readSome() { state.withLock { if $0.cable === cable { $0.exchange(bytes) } } }
    }
  }

  package func unplug() {
    state.withLock {
      if let cable = $0.cable.take() { shutdown(cable.number, Int32(SHUT_RDWR)) }
      $0.device.sensor.reset()
    }
  }

  /// True if the sensor has been waiting for as long as a user needs to react to a prompt. The daemon's check that the
  /// last finger has lifted also makes the sensor wait, but for a shorter time.
  package var isInviting: Bool { sensor.listeningSince.map { $0.timeIntervalSinceNow < -0.8 } ?? false }

  package func waitUntilListening() throws {
    try eventually("the sensor waiting for a finger", within: 60) { isInviting }
  }

  /// Fills the sensor's storage with copies of its first print, each under another name and for another finger.
  package func fillWithForeignPrints() {
    change { device in
      guard let own = device.sensor.templates.first?.record else { return }
      while !device.sensor.isFull {
        let number = UInt8(device.sensor.templates.count)
        var record = own
        // Each driver's name for a print begins with FP1- and a date. Goodix's also has an id in bytes 38 to 70.
        if let name = own.firstRange(of: "FP1-".utf8) { record[name.upperBound + 1] += number % 9 + 1 }
        if device.sensor.model == .goodixmoc { record[40] ^= number }
        device.sensor.templates.append(Template(finger: "foreign \(number)", record: record))
      }
    }
  }

  package func press(_ finger: String) { change { $0.sensor.finger = finger } }
  package func lift() { change { $0.sensor.finger = nil } }

  package func touch(_ finger: String, for seconds: Double = 0.2) throws {
    try waitUntilListening()
    press(finger)
    Thread.sleep(forTimeInterval: seconds)
    lift()
  }
}

/// Connects to a socket of QEMU's, which may not exist yet. Reads and writes block.
func connect(to path: String) throws -> Descriptor {
  signal(SIGPIPE, SIG_IGN)
  var connected: Descriptor?
  try eventually(path) {
    connected = try? Descriptor(connectingTo: path)
    return connected != nil
  }
  guard let socket = connected else { throw RigError(path) }
  _ = fcntl(socket.number, F_SETFL, 0)
  return socket
}

extension Descriptor {
  /// Returns the next bytes that arrive, or nil at the end of the input.
  func readSome() -> [UInt8]? {
    var buffer = [UInt8](repeating: 0, count: 65536)
    let count = Foundation.read(number, &buffer, buffer.count)
    return count > 0 ? Array(buffer[..<count]) : nil
  }

  /// Reads until what has come ends in `ending`.
  func read(through ending: String, within seconds: Int) throws -> String {
    let deadline = Deadline(in: seconds * 1000)
    var text = ""
    while !text.hasSuffix(ending) {
      guard !waitForInput(on: [number], until: deadline).isEmpty, let bytes = readSome() else {
        throw RigError("the emulator did not answer within \(seconds) s; it sent: \(text)")
      }
      text += String(decoding: bytes, as: UTF8.self)
    }
    return text
  }
}
