import WhorlSettings
import WhorlSystem
import WhorlWire

/// A print whose bytes have been proven safe to hand to libfprint.
package struct Print: Sendable {
  package let bytes: [UInt8]
  /// `DRIVER/DEVICE-ID` of the reader that made it.
  package let readerID: String
  /// The driver's own data. Two prints with the same are the same print, whatever their names and dates say.
  package let identity: [UInt8]
  /// The bytes only name a print that the sensor keeps.
  package let isOnSensor: Bool
  /// The day of enrolment, good for ordering; zero if unknown.
  package let day: Int

  package init(bytes: [UInt8], readerID: String, identity: [UInt8], isOnSensor: Bool, day: Int = 0) {
    self.bytes = bytes
    self.readerID = readerID
    self.identity = identity
    self.isOnSensor = isOnSensor
    self.day = day
  }

  package func isSame(as other: Print) -> Bool { readerID == other.readerID && identity == other.identity }
}

/// How a driver may be made to wait for a finger.
package struct ScanLimits: Equatable, Sendable {
  /// A longer wait is made of several scans.
  package var longestScan: Duration?
  package var pulse = Heat.Pulse.short
  /// False for a driver that can corrupt memory on a cancel. It is never started only to see whether a finger has gone.
  package var survivesCancel = true

  package init() {}
}

package struct ReaderInfo: Equatable, Sendable {
  /// `DRIVER/DEVICE-ID`, which is also the folder of its prints.
  package var id: String
  package var name: String
  package var enrolStages = 5
  package var isSwipe = false
  package var canIdentify = true
  package var hasStorage = false
  package var canList = false
  package var canClear = false
  package var heatsUp = false
  /// Opening it resets it, which a user can feel.
  package var isSlowToOpen = false
  package var scanLimits = ScanLimits()
  /// Out of reach while the lid is shut.
  package var isBuiltIn = true

  package func isNamed(_ wanted: String) -> Bool { isReaderNamed(wanted, id: id, name: name) }

  var driver: String { String(id.prefix { $0 != "/" }) }

  package init(id: String, name: String) {
    self.id = id
    self.name = name
  }
}

package enum ReaderError: Error, Sendable {
  case cancelled
  case failed(Refusal)
}

package enum ReaderEvent: Sendable {
  /// The reader has begun to wait for a finger.
  case listening
  /// The driver's word, which the bus passes on. Many report the finger up while it is still on the reader.
  case fingerDown, fingerUp
  /// The finger has really gone.
  case fingerLifted
  /// The driver's own word on whether it wants a finger, which the bus passes on.
  case fingerNeeded(Bool)
  case hint(Hint)
  /// The position, among the prints given to `scan`, of the one that matched.
  case matched(Int)
  /// A reader with storage may say which of its own prints the finger was.
  case missed(Print?)
  case stagePassed(Int)
}

/// One reader. It runs one operation at a time, and every operation ends, even one whose driver hangs.
@Daemon package protocol Reader: AnyObject, Sendable {
  var info: ReaderInfo { get }
  func open() async throws(ReaderError)
  func close() async throws(ReaderError)
  /// Reads one finger. The result is an event, and can come well before the return, which may wait for the finger to
  /// lift. With `identifying` off there must be exactly one print.
  func scan(against prints: [Print], identifying: Bool, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  func enroll(_ finger: Finger, of user: String, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError) -> Print
  func storedPrints() async throws(ReaderError) -> [Print]
  func delete(_ print: Print) async throws(ReaderError)
  func clearStorage() async throws(ReaderError)
  /// Asks the running operation to end soon.
  func cancel()
}
