import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// The prints that a request's touch is compared with on one reader.
@Daemon struct ScanPrints {
  /// The likeliest comes first: the matcher stops at the first that fits, and some readers take only one.
  let candidates: [EnrolledFinger]
  /// The one finger that would be accepted; nil if any of the user's will do.
  let expectedFinger: Finger?

  init(of exchange: Exchange, on reader: ReaderInfo, usualFingers: any LockoutStore) {
    let usable = exchange.facts.latest.usableFingers.filter {
      exchange.facts.belief(in: reader, about: $0) == .believed
    }
    let usual = usable.count > 1 ? usualFingers.usualFinger(of: exchange.caller.user) : nil
    let ordered = usable.filter { $0.finger == usual } + usable.filter { $0.finger != usual }
    candidates = reader.canIdentify ? ordered : Array(ordered.prefix(1))
    // On the bus a lone print is verified rather than identified, as fprintd does, so that clients can name the finger.
    let namesLonePrint = exchange.caller.door == .bus && candidates.count == 1
    let identifies = reader.canIdentify && exchange.request.scan.finger == nil && !namesLonePrint
    expectedFinger = identifies ? nil : candidates.first?.finger
  }

  /// The finger to ask for, if it is the same on all of the request's readers.
  static func expectedFinger(of exchange: Exchange, usualFingers: any LockoutStore) -> Finger? {
    let each = exchange.facts.readers.map { ScanPrints(of: exchange, on: $0.info, usualFingers: usualFingers) }
    return Set(each.map(\.expectedFinger)).count == 1 ? each.first?.expectedFinger : nil
  }

  var scan: LastPress.Scan {
    LastPress.Scan(prints: candidates.compactMap(\.print), identifying: expectedFinger == nil)
  }
}
