import WhorlSystem
import WhorlWire

/// How a driver may be made to wait for a finger.
package struct ScanLimits: Equatable, Sendable {
  /// How a warm reader takes turns listening and resting.
  package enum Pulse: UInt8, Sendable, WireValue {
    case short
    /// For a driver that spends much of a short pulse on getting ready. It holds libfprint's heat level at 0.67.
    case long

    package var listen: Duration { self == .short ? .milliseconds(750) : .seconds(2) }
    package var rest: Duration { self == .short ? .milliseconds(1500) : .seconds(3) }
  }

  /// The driver fails if it waits longer than this, so a longer wait is made of several scans.
  package var longestScan: Duration?
  package var pulse = Pulse.short
  /// False for a driver that can corrupt its memory on a cancel. Such a driver is started only to see whether a finger
  /// has gone in one case: before an enrolment, when a prompt has had a touch that may be another person's.
  package var survivesCancel = true
  /// True if the sensor may go on waiting after a cancel, and give the result of a later touch to the next scan. It is
  /// reset before that scan.
  package var staysArmed = false

  package init() {}
}

package struct ReaderInfo: Equatable, Sendable {
  /// `DRIVER/DEVICE-ID`, which is also the folder of the reader's prints.
  package var id: String
  package var name: String
  package var enrolStages = 5
  package var isSwipe = false
  package var canIdentify = true
  package var hasStorage = false
  package var canList = false
  package var canClear = false
  package var heatsUp = false
  /// Nil for a reader that is not on USB. Opening a USB reader resets it, which takes long enough for a user to feel.
  package var usb: USBAttachment?
  package var scanLimits = ScanLimits()

  /// True if the reader is out of reach while the lid is shut.
  package var isBuiltIn: Bool { usb?.kind != .removable }
  package var driver: String { String(id.prefix { $0 != "/" }).printable() }

  package init(id: String, name: String) {
    self.id = id
    self.name = name
  }
}

/// whorld reads this from whorl-reader, so each value is brought within the range that the daemon can work with.
extension ReaderInfo: WireValue {
  package init(from reader: inout WireReader) throws(WireError) {
    self.init(id: try reader.next(), name: try String(from: &reader).printable(limit: 200))
    guard id.utf8.count <= 512 else { throw .tooLarge }
    enrolStages = min(max(try reader.next(), 1), 1000)
    isSwipe = try reader.next()
    canIdentify = try reader.next()
    hasStorage = try reader.next()
    canList = try reader.next()
    canClear = try reader.next()
    heatsUp = try reader.next()
    usb = try reader.next()
    scanLimits.longestScan = try Int?(from: &reader).map { .milliseconds(max($0, 1000)) }
    scanLimits.pulse = try reader.next()
    scanLimits.survivesCancel = try reader.next()
    scanLimits.staysArmed = try reader.next()
  }

  package func write(to writer: WireWriter) {
    writer.put(id).put(name).put(enrolStages).put(isSwipe).put(canIdentify).put(hasStorage).put(canList).put(canClear)
    writer.put(heatsUp).put(usb)
    writer.put(scanLimits.longestScan?.milliseconds).put(scanLimits.pulse).put(scanLimits.survivesCancel)
    writer.put(scanLimits.staysArmed)
  }
}
