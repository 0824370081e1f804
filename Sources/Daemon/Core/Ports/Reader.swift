import WhorlReaderProtocol
import WhorlSettings
import WhorlSystem
import WhorlWire

/// A print whose bytes have been proven safe to hand to libfprint.
package struct Print: Sendable {
  package let bytes: [UInt8]
  /// `DRIVER/DEVICE-ID` of the reader that made it.
  package let readerID: String
  /// The driver's own data. Two prints with equal data are the same print, whatever their names and dates say.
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

package enum ReaderError: Error, Sendable {
  case cancelled
  case failed(Refusal)
  /// The driver crashed or hung, and its process has been replaced. The operation had no result, and may be repeated.
  case restarted(Refusal)
}

package enum ReaderEvent: Sendable {
  /// The reader has begun to wait for a finger.
  case listening
  /// The driver's finger status, which the bus passes on. Many drivers report `fingerUp` while the finger is still on
  /// the reader.
  case fingerDown, fingerUp
  /// The finger has really gone.
  case fingerLifted
  /// Whether the driver says that it is waiting for a finger. The bus passes this on.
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
  /// Returns true once every event so far has been delivered, if that took less than `limit`. Call it before concluding
  /// from a lack of events that no finger is down, because a stalled whorl-reader sends no events either.
  func catchUp(within limit: Duration) async -> Bool
}

extension ReaderInfo {
  package func isNamed(_ wanted: String) -> Bool { isReaderNamed(wanted, id: id, name: name) }
}
