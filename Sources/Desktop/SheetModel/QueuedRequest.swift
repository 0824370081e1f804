import WhorlClient
import WhorlWire

/// One request in the sheet: what its program and the daemon have said of it so far.
package struct QueuedRequest {
  private static let timeToReadSetback = Duration.seconds(3)

  /// The program's part.
  package let asked: SheetRequest
  /// The daemon's part.
  package internal(set) var purpose: Purpose

  private var status: SheetStatus?
  /// A hint or a miss stays in view for a while, although the reader is ready again at once.
  private(set) var setback: (status: SheetStatus, until: Duration)?
  private var usesReader: Bool
  /// What the field is for; nil if there is no field.
  private(set) var question: SheetQuestion?
  /// False before the daemon has asked, and while it checks an answer.
  private(set) var takesAnswer = false
  private(set) var isChecking = false

  package init(_ asked: SheetRequest, for purpose: Purpose) {
    self.asked = asked
    self.purpose = purpose
    usesReader = asked.factors.contains(.finger)
    if asked.factors.contains(.passcode) { question = SheetQuestion(Question(.password).label, isSecret: true) }
  }

  package var token: Int64 { asked.token }
  var canScanAgain: Bool { status?.kind == .stopped && takesAnswer }

  mutating func show(_ new: SheetStatus, at now: Duration) {
    status = new
    if new.kind != .notice { usesReader = true }
    if new.kind != .ready { setback = [.hint, .miss].contains(new.kind) ? (new, now + Self.timeToReadSetback) : nil }
    // The answer was accepted, and the next step takes a finger. If it takes text too, the daemon asks anew.
    if new.kind == .ready, isChecking, question?.fingerWillDo == false {
      question = nil
      isChecking = false
    }
  }

  mutating func ask(_ new: SheetQuestion) {
    // The finger's step is over, and the reader with it.
    if !new.fingerWillDo, let kind = status?.kind, [.ready, .hint, .miss].contains(kind) {
      (status, setback, usesReader) = (nil, nil, false)
    }
    question = new
    takesAnswer = true
    isChecking = false
  }

  mutating func noteAnswerSent() {
    takesAnswer = false
    isChecking = true
  }

  mutating func noteScanAskedFor() { status = nil }

  /// The picture, and the line under it.
  func state(hasFocus: Bool, at now: Duration) -> (mark: Mark, text: String) {
    let shown = setback.flatMap { now < $0.until ? $0.status : nil } ?? status
    let text = isChecking ? tr("Checking…") : shown?.text.printable() ?? ""
    guard usesReader else { return (.password, text) }
    if !hasFocus, shown?.kind != .barred, shown?.kind != .stopped { return (.off, tr("Click here to use the reader.")) }
    return switch shown?.kind {
    case .ready: (.waiting, text)
    case .hint: (.hint, text)
    case .miss: (.miss, text)
    case nil, .paused, .notice, .stopped, .barred: (.off, text)
    }
  }
}
