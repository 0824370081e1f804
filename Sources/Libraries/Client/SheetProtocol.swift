import WhorlWire

// What a program and the sheet say to each other. Each request has a connection of its own, which begins with `open`.
// Built programs speak this to every later sheet, so only add to it.

package enum SheetCommand: Sendable, Message {
  case open(SheetRequest)
  case show(SheetStatus)
  case ask(SheetQuestion)
  /// The request is over. `failure` is what to tell the user, if the request did not succeed and they should know why.
  case end(succeeded: Bool, failure: String?)
  /// Asks for `inFront` again. A sheet that is stopped or hangs could not say by itself that it has been covered.
  case askInFront

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .open(try reader.next())
    case 2: self = .show(try reader.next())
    case 3: self = .ask(try reader.next())
    case 4: self = .end(succeeded: try reader.next(), failure: try reader.next())
    case 5: self = .askInFront
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .open(let request): writer.tag(1).put(request)
    case .show(let status): writer.tag(2).put(status)
    case .ask(let question): writer.tag(3).put(question)
    case .end(let succeeded, let failure): writer.tag(4).put(succeeded).put(failure)
    case .askInFront: writer.tag(5)
    }
  }
}

package enum SheetReply: Sendable, Message {
  /// The answer to `open`: the request is in the sheet's queue. A sheet that cannot show it hangs up.
  case queued
  /// Whether the request is now showing in a sheet that has the focus.
  case inFront(Bool)
  case answer(SecretBytes)
  case cancel, fallBack
  /// The user has cancelled every request that is waiting.
  case cancelAll

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .queued
    case 2: self = .inFront(try reader.next())
    case 3: self = .answer(try reader.next())
    case 4: self = .cancel
    case 5: self = .fallBack
    case 6: self = .cancelAll
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .queued: writer.tag(1)
    case .inFront(let isInFront): writer.tag(2).put(isInFront)
    case .answer(let text): writer.tag(3).put(text)
    case .cancel: writer.tag(4)
    case .fallBack: writer.tag(5)
    case .cancelAll: writer.tag(6)
    }
  }
}

/// The program's part of a request. Who asks, and for what, the sheet learns from the daemon by `token`.
package struct SheetRequest: Sendable, WireRecord {
  package let token: Int64
  /// The factors of the dialog's first step, any one of which will do.
  package var factors = Factors()
  package var reason: String?
  package var cancelTitle = ""
  /// The label of the button that ends the request with `userFallback`; nil for no such button.
  package var fallbackTitle: String?
  /// The program's label for the button that submits the password.
  package var passwordTitle: String?

  package init(token: Int64) { self.token = token }

  package init(fields: inout WireReader) throws(WireError) {
    token = try fields.next()
    factors = try fields.next()
    reason = try fields.next()
    cancelTitle = try fields.next()
    fallbackTitle = try fields.next()
    passwordTitle = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(token).put(factors).put(reason).put(cancelTitle).put(fallbackTitle).put(passwordTitle)
  }
}

package struct SheetStatus: Sendable, WireRecord {
  package enum Kind: UInt8, Sendable, WireValue {
    case ready, hint, miss, paused, notice
    /// The reader is off for this request. After `stopped` an empty answer starts it again, and after `barred` it cannot.
    case stopped, barred
  }

  package let kind: Kind
  package let text: String

  package init(_ kind: Kind, _ text: String) {
    self.kind = kind
    self.text = text
  }

  package init(fields: inout WireReader) throws(WireError) { self.init(try fields.next(), try fields.next()) }
  package func writeFields(to writer: WireWriter) { writer.put(kind).put(text) }
}

package struct SheetQuestion: Sendable, WireRecord {
  package let label: String
  package let isSecret: Bool
  /// True if the user may touch the reader instead of answering.
  package let fingerWillDo: Bool
  /// What was wrong with the previous answer.
  package let problem: String?

  package init(_ label: String, isSecret: Bool, fingerWillDo: Bool = true, problem: String? = nil) {
    self.label = label
    self.isSecret = isSecret
    self.fingerWillDo = fingerWillDo
    self.problem = problem
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(
      try fields.next(), isSecret: try fields.next(), fingerWillDo: try fields.next(), problem: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(label).put(isSecret).put(fingerWillDo).put(problem) }
}

extension Refusal {
  package static var cancelOfAll: Refusal { Refusal(.userCancel, "all") }
  package var isCancelOfAll: Bool { cause == .userCancel && detail == Self.cancelOfAll.detail }
}
