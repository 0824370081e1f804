import WhorlCore
import WhorlReaderProtocol
import WhorlReaders
import WhorlWire

/// What whorl-reader sends to whorld, as a stream of frames.
extension Parser {
  private static let readerID = "driver/0"

  static var readerSamples: [[UInt8]] {
    let print = PrintBytes(Parser.print.samples[0])
    let streams: [[ReaderReply]] = [
      [
        .started, .probeFailed(reason: "a"),
        .readers([FoundReader(number: 1, info: ReaderInfo(id: readerID, name: "A"))]), .pong,
      ],
      [
        .event(call: 1, .listening), .event(call: 1, .fingerDown), .event(call: 1, .matched(1)), .ended(call: 1, .done),
      ],
      [
        .event(call: 1, .missed(print)), .event(call: 1, .matched(0)),
        .ended(call: 1, .failed(Refusal(.readerHot, "a"))),
      ],
      [
        .event(call: 1, .hint(.tryAgain)), .event(call: 1, .stagePassed(1)), .print(call: 1, print),
        .ended(call: 1, .cancelled),
      ],
    ]
    return streams.map { $0.flatMap(frame) }
  }

  /// Plays the stream against each kind of call. Returns false if whorld would accept something that it must not.
  static func feedReaderReplies(_ bytes: [UInt8]) -> Bool {
    let stream = SecretBytes(bytes)
    var replies: [ReaderReply] = []
    while let reply: ReaderReply = try? stream.popFrame() { replies.append(reply) }
    let calls: [ReaderCall] = [
      .open, .listStorage, .enroll(.leftThumb, user: "alice", date: 0),
      .scan([PrintBytes([]), PrintBytes([])], identifying: true),
    ]
    // A violation ends the helper, which is always safe.
    return calls.allSatisfy { (try? acceptsOnlyWhatIsSafe(replies, for: $0)) ?? true }
  }

  private static func acceptsOnlyWhatIsSafe(_ replies: [ReaderReply], for call: ReaderCall) throws -> Bool {
    var check = CallCheck(of: call, on: readerID)
    var hasVerdict = false
    for reply in replies {
      switch reply {
      case .started, .probeFailed, .pong, .searchIsOutdated: break
      case .readers(let readers):
        guard readers.allSatisfy({ $0.info.enrolStages > 0 && $0.info.name == $0.info.name.printable() }) else {
          return false
        }
      case .print(_, let print):
        try check.accept(print)
        guard check.prints.allSatisfy({ $0.readerID == readerID }) else { return false }
      case .event(_, let event):
        switch try check.accept(event) {
        case .matched(let index):
          guard case .scan(let given, _) = call, given.indices.contains(index), !hasVerdict else { return false }
          hasVerdict = true
        case .missed:
          guard !hasVerdict else { return false }
          hasVerdict = true
        default: break
        }
      case .ended(_, let ending):
        guard case .failure(.failed(let refusal)) = try check.accept(ending) else { return true }
        return [.notAvailable, .notEnrolled].contains(refusal.outcome) && refusal.detail == refusal.detail.printable()
      }
    }
    return true
  }
}
