import WhorlSystem
import WhorlWire

/// Where a USB reader is plugged in. Any device can claim a reader's ids, but none can choose its port.
package struct USBAttachment: Equatable, Sendable {
  package enum PortKind: UInt8, Sendable, WireValue {
    /// The computer's firmware says that the port is inside the case.
    case fixed
    /// The firmware says nothing, and the port is the computer's own. Many laptops' readers are on such a port.
    case undescribed
    case removable
  }

  /// Names the port, in the same way in every boot.
  package let port: String
  package let kind: PortKind
  /// Changes whenever a device is plugged in, and is not used twice in one boot.
  package let plugging: Int64

  package init(port: String, kind: PortKind, plugging: Int64) {
    self.port = port
    self.kind = kind
    self.plugging = plugging
  }
}

extension USBAttachment: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    self.init(
      port: try String(from: &reader).printable(limit: 500), kind: try reader.next(), plugging: try reader.next())
  }

  package func write(to writer: WireWriter) { writer.put(port).put(kind).put(plugging) }
}
