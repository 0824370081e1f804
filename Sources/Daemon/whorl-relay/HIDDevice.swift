import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A virtual FIDO security key, made through /dev/uhid. The kernel removes the device when this value is released. See
/// linux/uhid.h.
struct HIDDevice {
  private enum Event: UInt32 {
    case lastClientClosed = 5
    case output = 6
    case create = 11
    case input = 12
  }

  static let reportSize = 64

  private static let path = "/dev/uhid"
  /// The size of the field that holds a report in a uhid event.
  private static let dataSize = 4096
  /// The report descriptor of section 11.2.8 of CTAP.
  private static let reportDescriptor: [[UInt8]] = [
    [0x06, 0xD0, 0xF1, 0x09, 0x01, 0xA1, 0x01],  // FIDO's usage page, and a collection for CTAPHID.
    [0x09, 0x20, 0x15, 0x00, 0x26, 0xFF, 0x00, 0x75, 0x08, 0x95, 0x40, 0x81, 0x02],  // 64 bytes in.
    [0x09, 0x21, 0x15, 0x00, 0x26, 0xFF, 0x00, 0x75, 0x08, 0x95, 0x40, 0x91, 0x02],  // 64 bytes out.
    [0xC0],
  ]

  private let file: Descriptor

  init() throws(FileError) {
    let reportDescriptor = Array(Self.reportDescriptor.joined())
    let name = Array("Whorl passkeys".utf8)
    // Claim to be on the USB bus, because libfido2 lists no other devices.
    let usb: UInt16 = 3
    var event = Self.bytes(of: Event.create.rawValue)
    // The name, the physical address and the serial number.
    event += name + [UInt8](repeating: 0, count: 128 + 64 + 64 - name.count)
    event += Self.bytes(of: UInt16(reportDescriptor.count)) + Self.bytes(of: usb)
    // The vendor, the product, the version and the country.
    event += [UInt8](repeating: 0, count: 16) + reportDescriptor
    do {
      file = try Descriptor(open: Self.path, O_RDWR | O_NONBLOCK)
      try Descriptor.write(event, to: file.number)
    } catch {
      throw FileError(path: Self.path, errno: error)
    }
  }

  var descriptor: Int32 { file.number }

  /// Reads the next uhid event. Returns the report that a client has written, or `lastClientClosedReport` if the last
  /// client has closed the device. Returns nil for any other event.
  func receive() -> [UInt8]? {
    var event = [UInt8](repeating: 0, count: 4 + Self.dataSize + 2)
    guard read(file.number, &event, event.count) >= 4 else { return nil }
    switch Event(rawValue: event.withUnsafeBytes { $0.loadUnaligned(as: UInt32.self) }) {
    case .lastClientClosed: return lastClientClosedReport
    case .output:
      let size = Int(event.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: 4 + Self.dataSize, as: UInt16.self) })
      // Allow one extra byte, and drop it: hidraw puts the report's number, which is 0, in front.
      guard size == Self.reportSize || size == Self.reportSize + 1 else { return nil }
      return Array(event.dropFirst(4).prefix(size).suffix(Self.reportSize))
    case .create, .input, nil: return nil
    }
  }

  func send(_ report: [UInt8]) {
    try? Descriptor.write(
      Self.bytes(of: Event.input.rawValue) + Self.bytes(of: UInt16(report.count)) + report, to: file.number)
  }

  private static func bytes(of number: some FixedWidthInteger) -> [UInt8] { withUnsafeBytes(of: number, Array.init) }
}
