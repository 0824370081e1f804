import WhorlCore
import WhorlReaderProtocol
import WhorlWire

/// Checks whorl-reader's replies about one call against what that call asked for. It does no I/O.
///
/// A driver that has been taken over can still claim a match while a scan is running, since only the driver sees the
/// finger. It cannot name a print that the scan was not given, match outside a scan, or follow a miss with a match.
package struct CallCheck {
  /// A reply that no working driver would send. whorld ends the helper.
  package struct Violation: Error {}

  /// The largest sensors hold a few hundred prints, of some 200 bytes each.
  private static let mostListedBytes = 4 << 20

  /// The errors that a driver can report. Any other cause would let the helper pose as a lockout or a user's cancel.
  private static let driverCauses: Set<Cause> = [
    .readerError, .readerProtocol, .readerBusy, .readerHot, .noReader, .printLost, .sensorFull, .duplicateFinger,
    .printsFromFork,
  ]

  package let call: ReaderCall
  private let readerID: String
  private var hasResult = false
  private var receivedBytes = 0
  private var hasUnusablePrint = false
  /// The print that an enrolment has made, or those that a listing has found.
  package private(set) var prints: [Print] = []

  package init(of call: ReaderCall, on readerID: String) {
    self.call = call
    self.readerID = readerID
  }

  package mutating func accept(_ event: DriverEvent) throws(Violation) -> ReaderEvent {
    guard call.waitsForFinger else { throw Violation() }
    switch (event, call) {
    case (.listening, _): return .listening
    case (.fingerDown, _): return .fingerDown
    case (.fingerUp, _): return .fingerUp
    case (.fingerLifted, _): return .fingerLifted
    case (.fingerNeeded(let isNeeded), _): return .fingerNeeded(isNeeded)
    case (.hint(let hint), .enroll): return .hint(hint)
    case (.stagePassed(let stages), .enroll) where (0...1000).contains(stages): return .stagePassed(stages)
    case (.hint(let hint), .scan): return try result(.hint(hint))
    case (.matched(let index), .scan(let given, _)) where given.indices.contains(index):
      return try result(.matched(index))
    // The miss counts even if the print that comes with it is unusable.
    case (.missed(let stored), .scan): return try result(.missed(stored.flatMap(checked)))
    case (.hint, _), (.stagePassed, _), (.matched, _), (.missed, _): throw Violation()
    }
  }

  /// A print that is damaged, or that claims to be another reader's, makes the call fail at its end. If it were passed
  /// over in a listing, the file of a print that the sensor still holds would be removed as lost.
  package mutating func accept(_ print: PrintBytes) throws(Violation) {
    receivedBytes += print.bytes.count
    switch call {
    case .enroll where prints.isEmpty: break
    case .listStorage where receivedBytes <= Self.mostListedBytes: break
    default: throw Violation()
    }
    if let print = checked(print) { prints.append(print) } else { hasUnusablePrint = true }
  }

  package func accept(_ ending: CallEnding) throws(Violation) -> Result<[Print], ReaderError> {
    switch ending {
    case .done where hasUnusablePrint:
      return .failure(.failed(Refusal(.readerProtocol, tr("it sent an unusable print"))))
    case .done: return .success(prints)
    case .cancelled: return .failure(.cancelled)
    case .failed(let refusal):
      guard Self.driverCauses.contains(refusal.cause) else { throw Violation() }
      return .failure(.failed(Refusal(refusal.cause, refusal.detail.printable(limit: 300))))
    }
  }

  /// A scan has one result: a hint, a match or a miss.
  private mutating func result(_ event: ReaderEvent) throws(Violation) -> ReaderEvent {
    guard !hasResult else { throw Violation() }
    hasResult = true
    return event
  }

  private func checked(_ print: PrintBytes) -> Print? {
    (try? PrintGuard.inspect(print.bytes)).flatMap { $0.readerID == readerID ? $0 : nil }
  }
}
