// A connection begins with `hello`. Then come exchanges, one at a time: the client sends a `request`, hears events, may
// send answers or a cancel, and gets one `reply` or `refused`.

package enum ClientMessage: Sendable, Message {
  /// Names the user whom this connection is about. It has no reply.
  case hello(Origin)
  case request(Request)
  /// The PAM module's answer to `Event.plan`.
  case startScan(ScanOptions)
  /// The answer to `Event.openDialog`, once the dialog is in front of the user. No reader starts before it. It also
  /// takes back `dialogCovered`.
  case dialogShown
  /// The dialog is no longer in front of the user, so the scan pauses.
  case dialogCovered
  /// Answers the latest question.
  case answer(SecretBytes)
  case cancel
  /// Cancels the request whose prompt the client shows, and says how that prompt has ended, such as by the user's cancel.
  case endPrompt(Cause)
  /// Answered by `pong` at any time.
  case ping

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .hello(try reader.next())
    case 2: self = .request(try reader.next())
    case 3: self = .startScan(try reader.next())
    case 4: self = .answer(try reader.next())
    case 5: self = .cancel
    case 6: self = .ping
    case 7: self = .dialogShown
    case 8: self = .dialogCovered
    case 9: self = .endPrompt(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .hello(let origin): writer.tag(1).put(origin)
    case .request(let request): writer.tag(2).put(request)
    case .startScan(let options): writer.tag(3).put(options)
    case .answer(let text): writer.tag(4).put(text)
    case .cancel: writer.tag(5)
    case .ping: writer.tag(6)
    case .dialogShown: writer.tag(7)
    case .dialogCovered: writer.tag(8)
    case .endPrompt(let cause): writer.tag(9).put(cause)
    }
  }
}

package enum DaemonMessage: Sendable, Message {
  case event(Event)
  case reply(Reply)
  case refused(Refusal)
  case pong

  package init(version: UInt8, from reader: inout WireReader) throws(WireError) {
    if version == protocolVersion {
      try self.init(from: &reader)
    } else {
      self = .refused(try ConnectionRefusal(version: version, from: &reader).refusal)
    }
  }

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .event(try reader.next())
    case 2: self = .reply(try reader.next())
    case 3: self = .refused(try reader.next())
    case 4: self = .pong
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .event(let event): writer.tag(1).put(event)
    case .reply(let reply): writer.tag(2).put(reply)
    case .refused(let refusal): writer.tag(3).put(refusal)
    case .pong: writer.tag(4)
    }
  }
}

/// What a client says about itself in its `hello`. The client's identity comes from the kernel instead, and the daemon
/// believes `seat` and `agent` only from a root client.
package struct Origin: Sendable, WireRecord {
  /// The user whom the connection is about. Empty for the caller's own user.
  package var user = ""
  /// The PAM service; empty for the CLI and the library.
  package var service = ""
  /// True if the client saw a sign of a remote login that the daemon cannot see, such as `SSH_CONNECTION`.
  package var looksRemote = false
  /// True if the prompt is in a window. The daemon then ignores the state of the caller's terminal.
  package var isGraphical = false
  /// The seat at which a greeter is logging someone in.
  package var seat = ""
  /// The polkit agent that polkit's helper works for, when the helper runs as a service. It is the peer of the helper's
  /// standard input.
  package var agent: Peer?
  /// The process on whose behalf whorl-agent is asking. That process has to pass the presence check as well as the
  /// caller, so a client gains nothing by naming one.
  package var servedProcess: Int32?
  /// The PAM services of the locker that `whorl lock-screen` would open. Naming a service only adds that service's
  /// restrictions, so a false name gains nothing.
  package var lockerServices: [String] = []

  package init(user: String = "") { self.user = user }

  package init(fields: inout WireReader) throws(WireError) {
    user = try fields.next()
    service = try fields.next()
    looksRemote = try fields.next()
    isGraphical = try fields.next()
    seat = try fields.next()
    agent = try fields.next()
    servedProcess = try fields.next()
    if !fields.isAtEnd { lockerServices = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(user).put(service).put(looksRemote).put(isGraphical).put(seat).put(agent).put(servedProcess)
    if !lockerServices.isEmpty { writer.put(lockerServices) }
  }
}

package struct Request: Sendable, WireRecord {
  /// How the client talks to the user, if the operation needs a proof.
  package enum Prompt: UInt8, Sendable, WireValue {
    /// The client cannot prompt. A request that lacks a proof is refused with `proofMissing`.
    case none
    /// The client shows progress and passes on the password stack's questions. Each factor gets one attempt.
    case plain
    /// The client shows a prompt that takes a finger and text at once, and asks again after a wrong answer.
    case dialog
    /// Like `plain`, but the daemon first sends `Event.plan`, and waits for `startScan`. The PAM module and
    /// `whorl lock-screen` use this.
    case pamModule
  }

  package let operation: Operation
  package let prompt: Prompt
  package let scan: ScanOptions

  package init(_ operation: Operation, prompt: Prompt = .plain, scan: ScanOptions = ScanOptions()) {
    self.operation = operation
    self.prompt = prompt
    self.scan = scan
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(try fields.next(), prompt: try fields.next(), scan: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(operation).put(prompt).put(scan) }
}

package struct ScanOptions: Sendable, WireRecord {
  package var tries = 3
  /// The scan's time limit, in milliseconds. Nil leaves it to the daemon's own limits.
  package var timeout: Int?
  /// True makes the scan pause, instead of ending, while the lid is shut or the reader is unavailable.
  package var waits = false
  /// The only finger to accept; nil for any of the user's.
  package var finger: Finger?
  /// The id of the only reader to use; nil leaves the choice to the daemon.
  package var reader: String?
  /// If true, a finger that is already on the reader gives no result until it has lifted.
  package var waitsForLift = false
  /// If true, the daemon asks whether to go on after it has sent `Event.losses`.
  package var confirmsLosses = false

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    tries = try fields.next()
    timeout = try fields.next()
    waits = try fields.next()
    finger = try fields.next()
    reader = try fields.next()
    waitsForLift = try fields.next()
    if !fields.isAtEnd { confirmsLosses = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(tries).put(timeout).put(waits).put(finger).put(reader).put(waitsForLift).put(confirmsLosses)
  }
}
