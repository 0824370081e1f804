import WhorlWire

/// What whorld sends to whorl-reader. Both come from one build, so the format need not be compatible across versions.
package enum ReaderCommand: Sendable, Message {
  /// Starts a call on one of the readers in `ReaderReply.readers`. A reader runs one call at a time, and no two calls
  /// to one process have the same number.
  case start(call: Int, reader: Int, ReaderCall)
  case cancel(call: Int)
  /// Answered by `pong` from libfprint's own loop, so a driver that blocks the loop leaves it unanswered.
  case ping

  /// The limit is large because the search for a duplicate finger sends every user's prints in one message.
  package static var byteLimit: Int { 256 << 20 }

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .start(call: try reader.next(), reader: try reader.next(), try reader.next())
    case 2: self = .cancel(call: try reader.next())
    case 3: self = .ping
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .start(let number, let reader, let call): writer.tag(1).put(number).put(reader).put(call)
    case .cancel(let number): writer.tag(2).put(number)
    case .ping: writer.tag(3)
    }
  }
}

package enum ReaderCall: Sendable, WireValue {
  case open, close
  /// Reads one finger, and compares it with these prints. whorl-reader forgets them when the call ends.
  case scan([PrintBytes], identifying: Bool)
  /// The print is labelled with the finger, the user and the date, which is in seconds since 1970.
  case enroll(Finger, user: String, date: Int64)
  case listStorage
  case delete(PrintBytes)
  case clearStorage

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .open
    case 2: self = .close
    case 3: self = .scan(try reader.next(), identifying: try reader.next())
    case 4: self = .enroll(try reader.next(), user: try reader.next(), date: try reader.next())
    case 5: self = .listStorage
    case 6: self = .delete(try reader.next())
    case 7: self = .clearStorage
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .open: writer.tag(1)
    case .close: writer.tag(2)
    case .scan(let prints, let identifying): writer.tag(3).put(prints).put(identifying)
    case .enroll(let finger, let user, let date): writer.tag(4).put(finger).put(user).put(date)
    case .listStorage: writer.tag(5)
    case .delete(let print): writer.tag(6).put(print)
    case .clearStorage: writer.tag(7)
    }
  }

  /// True for the calls that last until a user touches the reader.
  package var waitsForFinger: Bool {
    switch self {
    case .scan, .enroll: true
    case .open, .close, .listStorage, .delete, .clearStorage: false
    }
  }
}

/// A print as libfprint serialises it, not yet checked.
package struct PrintBytes: Sendable, WireValue {
  package static let limit = 1 << 20

  package let bytes: [UInt8]

  package init(_ bytes: [UInt8]) { self.bytes = bytes }
  package init(from reader: inout WireReader) throws(WireError) { bytes = Array(try reader.run()) }
  package func write(to writer: WireWriter) { writer.run(bytes) }
}
