import Foundation
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// The test's side of one of libfprint's virtual readers, through which it sends touches and errors.
package final class VirtualReader {
  package enum Kind: String, Sendable, CaseIterable {
    case verifying = "FP_VIRTUAL_DEVICE"
    case identifying = "FP_VIRTUAL_DEVICE_STORAGE"
    case unlistable = "FP_VIRTUAL_DEVICE_STORAGE_NO_LIST"
    case image = "FP_VIRTUAL_IMAGE"

    package var socket: String { "/run/\(self).reader" }
    package var variable: String { "\(rawValue)=\(socket)" }
  }

  package let kind: Kind
  private let path: String
  private var imageConnection: Descriptor?

  package init(_ kind: Kind, at path: String) {
    self.kind = kind
    self.path = path
  }

  /// True if the daemon has the reader open. The driver listens on its socket only then.
  package var isOpen: Bool { (try? Descriptor(connectingTo: path)) != nil }

  /// Sends each command and waits until the driver has taken it. Returns the driver's answers.
  @discardableResult package func send(_ commands: String...) throws -> String {
    var answer = ""
    for command in commands {
      let socket = try connect()
      try Descriptor.write(Array(command.utf8), to: socket.number)
      _ = fcntl(socket.number, F_SETFL, 0)
      answer += String(decoding: (try? socket.readAll(limit: 65536)) ?? [], as: UTF8.self)
    }
    return answer
  }

  /// Sends a command if the reader is open, and ignores failures. This is for a daemon that may die at any moment.
  package func sendIfOpen(_ command: String) {
    guard let socket = try? Descriptor(connectingTo: path) else { return }
    whorl_send(socket.number, command, command.utf8.count)
    _ = waitForInput(on: [socket.number], until: Deadline(in: 5000))
  }

  /// Has the driver report a touch's result at once, and then take a minute to finish the scan, as a sensor does that waits
  /// for the finger to lift. The pause has to be queued behind the touch before the driver reads either.
  package func reportEarly(_ finger: String) throws { try send("SLEEP 300", "SCAN \(finger)", "SLEEP 60000") }

  /// On the image reader, `finger` names one of the images.
  package func touch(_ finger: String) throws {
    guard kind == .image else { return _ = try send("SCAN \(finger)") }
    try write(toImageReader: Self.imageMessage(finger))
  }

  /// Returns a test image in the image reader's format: the width and the height as native integers, then the
  /// grey bytes.
  package static func imageMessage(_ name: String) throws -> [UInt8] {
    guard let testData, let file = try Files.read("\(testData)/prints/\(name).pgm") else {
      throw RigError("no image \(name)")
    }
    let header = String(decoding: file.prefix(200), as: UTF8.self).lines.filter { !$0.hasPrefix("#") }.flatMap(\.words)
    guard let width = Int32(header[1]), let height = Int32(header[2]) else { throw RigError("\(name) is not a PGM") }
    return [width, height].withUnsafeBytes(Array.init) + file.suffix(Int(width * height))
  }

  /// Sends a command to the image reader, whose protocol takes a negative width as a command's code.
  package func sendImageCommand(_ width: Int32, _ argument: Int32) throws {
    try write(toImageReader: [width, argument].withUnsafeBytes(Array.init))
  }

  private func write(toImageReader bytes: [UInt8]) throws {
    if let old = imageConnection, !waitForInput(on: [old.number], until: Deadline(in: 0)).isEmpty {
      imageConnection = nil
    }
    let socket = try imageConnection ?? connect()
    imageConnection = socket
    _ = fcntl(socket.number, F_SETFL, 0)
    try Descriptor.write(bytes, to: socket.number)
  }

  private func connect() throws -> Descriptor {
    signal(SIGPIPE, SIG_IGN)
    var socket: Descriptor?
    try eventually("the \(kind) reader being opened") {
      socket = try? Descriptor(connectingTo: path)
      return socket != nil
    }
    guard let socket else { throw RigError("no socket") }
    return socket
  }
}
