import WhorlWire

/// What whorl-reader sends to whorld. A USB device may have taken that process over, so whorld treats every reply as
/// outside input: `CallCheck` checks each one against the call that it claims to be about.
package enum ReaderReply: Sendable, Message {
  /// The first message. The kernel attaches the sender's pid to it, which lets whorld kill a helper whose search hangs.
  case started
  /// All readers that are plugged in. It is sent when the first search has ended, and after each change.
  case readers([FoundReader])
  /// libfprint knows a device, and could not start it.
  case probeFailed(reason: String)
  case event(call: Int, DriverEvent)
  /// The print that an enrolment has made, or one of those that the sensor lists.
  case print(call: Int, PrintBytes)
  case ended(call: Int, CallEnding)
  case pong
  /// An SPI reader may have appeared, which only a new process would find.
  case searchIsOutdated

  package static var byteLimit: Int { PrintBytes.limit + 64 }

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .started
    case 2: self = .readers(try reader.next())
    case 3: self = .probeFailed(reason: try reader.next())
    case 4: self = .event(call: try reader.next(), try reader.next())
    case 5: self = .print(call: try reader.next(), try reader.next())
    case 6: self = .ended(call: try reader.next(), try reader.next())
    case 7: self = .pong
    case 8: self = .searchIsOutdated
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .started: writer.tag(1)
    case .readers(let readers): writer.tag(2).put(readers)
    case .probeFailed(let reason): writer.tag(3).put(reason)
    case .event(let call, let event): writer.tag(4).put(call).put(event)
    case .print(let call, let print): writer.tag(5).put(call).put(print)
    case .ended(let call, let ending): writer.tag(6).put(call).put(ending)
    case .pong: writer.tag(7)
    case .searchIsOutdated: writer.tag(8)
    }
  }
}

package struct FoundReader: Equatable, Sendable, WireValue {
  /// Names the reader in calls to this process. A reader that is plugged in again gets a new number.
  package let number: Int
  package let info: ReaderInfo

  package init(number: Int, info: ReaderInfo) {
    self.number = number
    self.info = info
  }

  package init(from reader: inout WireReader) throws(WireError) {
    self.init(number: try reader.next(), info: try reader.next())
  }

  package func write(to writer: WireWriter) { writer.put(number).put(info) }
}

/// What a driver reports while it waits for fingers. The core's `ReaderEvent` describes each case.
package enum DriverEvent: Sendable, WireValue {
  case listening, fingerDown, fingerUp, fingerLifted
  case fingerNeeded(Bool)
  case hint(Hint)
  /// The position of the print that matched, among those that this very call was given.
  case matched(Int)
  case missed(PrintBytes?)
  case stagePassed(Int)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .listening
    case 2: self = .fingerDown
    case 3: self = .fingerUp
    case 4: self = .fingerLifted
    case 5: self = .fingerNeeded(try reader.next())
    case 6: self = .hint(try reader.next())
    case 7: self = .matched(try reader.next())
    case 8: self = .missed(try reader.next())
    case 9: self = .stagePassed(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .listening: writer.tag(1)
    case .fingerDown: writer.tag(2)
    case .fingerUp: writer.tag(3)
    case .fingerLifted: writer.tag(4)
    case .fingerNeeded(let isNeeded): writer.tag(5).put(isNeeded)
    case .hint(let hint): writer.tag(6).put(hint)
    case .matched(let index): writer.tag(7).put(index)
    case .missed(let print): writer.tag(8).put(print)
    case .stagePassed(let stages): writer.tag(9).put(stages)
    }
  }
}

package enum CallEnding: Sendable, WireValue {
  case done
  /// The call was cancelled, or has ended in a poor scan whose hint has been sent.
  case cancelled
  case failed(Refusal)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .done
    case 2: self = .cancelled
    case 3: self = .failed(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .done: writer.tag(1)
    case .cancelled: writer.tag(2)
    case .failed(let refusal): writer.tag(3).put(refusal)
    }
  }
}
