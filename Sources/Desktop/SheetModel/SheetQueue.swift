import WhorlClient
import WhorlWire

/// All that the sheet decides: which request is showing, when the reader may listen for it, and which keys count. It
/// does no I/O, and is told the time.
package struct SheetQueue {
  package enum Ending: Equatable {
    case succeeded, cancelled
    case failed(String)
  }

  private static let instant = Duration.milliseconds(200)

  /// The first one is showing. The others wait in the order in which they came.
  package private(set) var requests: [QueuedRequest] = []
  /// Set while the first request has ended and is still on show. No reader listens meanwhile, so the touch that
  /// approved it cannot reach the next one.
  private var ending: (how: Ending, until: Duration)?
  /// Nil while the sheet has the focus.
  private var focusLost: Duration? = .zero
  private var latestClick: Duration?
  private var gate = KeyGate()

  package init() {}

  package var hasFocus: Bool { focusLost == nil }

  /// The token of the one request for which the reader may listen.
  package var inFront: Int64? { hasFocus && ending == nil ? requests.first?.token : nil }

  /// The requests that have not ended.
  package var openRequests: ArraySlice<QueuedRequest> { requests.dropFirst(ending == nil ? 0 : 1) }

  // MARK: What the programs say

  package mutating func add(_ request: QueuedRequest, at now: Duration) {
    if requests.isEmpty { gate.close(at: now) }
    requests.append(request)
  }

  package mutating func show(_ status: SheetStatus, for token: Int64, at now: Duration) {
    if let index = openIndex(of: token) { requests[index].show(status, at: now) }
  }

  package mutating func ask(_ question: SheetQuestion, for token: Int64) {
    if let index = openIndex(of: token) { requests[index].ask(question) }
  }

  package mutating func end(_ token: Int64, _ how: Ending, at now: Duration) {
    guard let index = openIndex(of: token) else { return }
    guard index == 0 else { return _ = requests.remove(at: index) }
    let timeOnShow: Duration =
      switch how {
      case .succeeded: .milliseconds(700)
      case .cancelled: .milliseconds(400)
      case .failed: .seconds(5)
      }
    ending = (how, now + timeOnShow)
  }

  private func openIndex(of token: Int64) -> Int? { openRequests.firstIndex { $0.token == token } }

  // MARK: What the user does

  package mutating func setFocus(_ isFocused: Bool, at now: Duration) {
    guard isFocused else { return focusLost = focusLost ?? now }
    // sway takes the focus away for an instant whenever another window opens. That must not cut a password in two.
    let wasAway = focusLost.map { now - $0 > Self.instant } ?? false
    // GTK may report the click that gives the focus before it reports the focus.
    let wasClicked = latestClick.map { now - $0 <= Self.instant } ?? false
    if wasAway, !wasClicked { gate.close(at: now) }
    focusLost = nil
  }

  package mutating func click(at now: Duration) {
    latestClick = now
    gate.open()
  }

  /// Returns true if the window may act on the key.
  package mutating func admitKey(endsTyping: Bool, at now: Duration) -> Bool {
    gate.admit(endsTyping: endsTyping, at: now)
  }

  /// Returns the token of the request that takes the field's text; nil if none does just now.
  package mutating func submit(at now: Duration) -> Int64? {
    guard let token = inFront, requests[0].takesAnswer, gate.isOpen(at: now) else { return nil }
    requests[0].noteAnswerSent()
    return token
  }

  /// Returns the token of the request whose reader is to start again.
  package mutating func scanAgain() -> Int64? {
    guard let token = inFront, requests[0].canScanAgain else { return nil }
    requests[0].noteScanAskedFor()
    return token
  }

  /// Takes what the daemon says of the showing request, after the user has picked another account.
  package mutating func replacePurpose(with purpose: Purpose) {
    if !requests.isEmpty { requests[0].purpose = purpose }
  }

  /// Cuts the showing of a failure short.
  package mutating func dismissFailure(at now: Duration) {
    if case .failed = ending?.how { ending = (.cancelled, now + .milliseconds(400)) }
  }

  // MARK: Time

  /// Moves on to the next request, once the one that has ended has been on show for long enough.
  package mutating func advance(to now: Duration) {
    guard let due = endOfShowing, now >= due else { return }
    requests.removeFirst()
    ending = nil
    gate.close(at: now)
  }

  /// The next moment at which something changes by itself.
  package func nextChange(after now: Duration) -> Duration? {
    [endOfShowing, gate.opening, requests.first?.setback?.until].compactMap { $0 }.filter { $0 > now }.min()
  }

  private var endOfShowing: Duration? {
    guard let ending else { return nil }
    // Stay for the rest of a password that a touch has interrupted, or it would go to the window behind.
    let endOfTyping = gate.latestTyping.map { min($0 + KeyGate.pause, ending.until + .seconds(5)) } ?? .zero
    let nothingToSee = ending.how == .cancelled && requests.count == 1
    return max(nothingToSee ? .zero : ending.until, endOfTyping)
  }

  // MARK: What is shown

  package func content(at now: Duration) -> SheetContent? {
    guard let request = requests.first else { return nil }
    var content = SheetContent(of: request)
    content.requestsBehind = requests.count - 1
    switch ending?.how {
    case nil:
      (content.mark, content.status) = request.state(hasFocus: hasFocus, at: now)
      content.canScanAgain = request.canScanAgain
      content.takesKeys = gate.isOpen(at: now)
      content.takesText = !request.isChecking
      let isDropping = gate.hasDroppedKeys && !content.takesKeys
      content.problem =
        isDropping ? tr("To type here, click or pause first.") : request.isChecking ? nil : request.question?.problem
    case .succeeded: (content.mark, content.status) = (.success, tr("Approved."))
    case .cancelled: content.status = Refusal(.userCancel).message
    case .failed(let message):
      (content.mark, content.status) = (.miss, message.printable())
      content.cancelTitle = tr("Close")
      content.fallbackTitle = nil
    }
    content.hasEnded = ending != nil
    return content
  }
}

/// What the window shows at one moment. Every text is printable.
package struct SheetContent {
  package let token: Int64
  package let purpose: Purpose
  package let details: [String]
  package let question: SheetQuestion?
  package let submitTitle: String
  package var cancelTitle: String
  package var fallbackTitle: String?
  package var mark = Mark.off
  package var status = ""
  package var problem: String?
  package var canScanAgain = false
  package var takesKeys = false
  package var takesText = false
  package var hasEnded = false
  package var requestsBehind = 0

  fileprivate init(of request: QueuedRequest) {
    let asked = request.asked
    token = asked.token
    purpose = request.purpose
    details = purpose.details + (asked.reason.map { [tr("It says: “%1”", $0.printable(limit: 300))] } ?? [])
    question = request.question
    submitTitle = asked.passwordTitle?.printable(limit: 60) ?? tr("OK")
    cancelTitle = asked.cancelTitle.isEmpty ? tr("Cancel") : asked.cancelTitle.printable(limit: 60)
    fallbackTitle = question == nil ? asked.fallbackTitle?.printable(limit: 60) : nil
  }
}
