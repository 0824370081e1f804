import WhorlSystem
import WhorlWire

/// Paces one request's scans on one reader: it rests a warm reader, waits out another request's touch, and notices a
/// driver that ends every scan at once.
@Daemon final class ScanPacing {
  private let request: ReaderRequest
  private let reader: ReaderState
  private let clock: any DaemonClock
  private let timing: Timing
  private var restDue: Duration?
  private var liftReminder: Loop.Timer?
  private var instantScans = 0
  /// The `otherRequestsTouch` that needs no further lift check, because this reader has been found clear since.
  private var outlastedTouch: Duration?
  /// A finger may have been down since before the request, and the reader has not been found clear yet.
  private var waitsForLift: Bool
  /// The lift check has dropped a touch, and the user has not been told to touch again.
  private var hasDroppedTouch = false
  /// The user's latest message was a hint or a miss, which already asks for another touch.
  private var hasAskedToRetry = false

  init(for request: ReaderRequest, on reader: ReaderState, waitsForLift: Bool, clock: any DaemonClock, timing: Timing) {
    self.waitsForLift = waitsForLift
    self.request = request
    self.reader = reader
    self.clock = clock
    self.timing = timing
  }

  func restIfDue() async {
    guard let rest = restDue else { return }
    restDue = nil
    await request.wait(atMost: rest) { !request.holds(reader) }
  }

  func scan(_ scan: LastPress.Scan, timeToFinish: Duration, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  {
    let started = clock.timeAwake
    // A touch now may be the end of one that was meant for another request.
    let otherTouch = request.otherRequestsTouch
    let followsOtherTouch = otherTouch.map { $0 != outlastedTouch && started - $0 < .seconds(30) } ?? false
    let quietTime = followsOtherTouch || waitsForLift ? timing.settle : nil
    let limit = limitTimer(startsWithQuietTime: quietTime != nil || reader.lastPress.mayBeHeld)
    defer { withExtendedLifetime(limit) {} }

    let wasClear = try await reader.scan(scan, quietTime: quietTime, timeToFinish: timeToFinish) { [self] event in
      switch event {
      case .listening:
        outlastedTouch = otherTouch
        waitsForLift = false
        liftReminder = nil
        askToRetryDroppedTouch()
      case .hint, .missed: hasAskedToRetry = true
      default: break
      }
      events(event)
    }
    guard wasClear else {
      hasDroppedTouch = !hasAskedToRetry
      return remindToLift()
    }

    instantScans = clock.timeAwake - started < .milliseconds(50) ? instantScans + 1 : 0
    if instantScans >= 25 {
      instantScans -= 1
      throw .failed(Refusal(.readerError, tr("it ends every scan at once")))
    }
  }

  private func limitTimer(startsWithQuietTime: Bool) -> Loop.Timer? {
    let isAttended = clock.timeAwake - request.started < .seconds(30)
    guard let limit = reader.scanLimit(attended: isAttended) else { return nil }
    return Loop.Timer(after: limit.listen + (startsWithQuietTime ? timing.settle * 2 : .zero)) { [weak self, reader] in
      self?.restDue = limit.rest
      reader.health.noteWorking()
      reader.interrupt()
    }
  }

  /// Asks the user to touch again if the lift check has dropped a touch. A new touch during that check looks like the
  /// end of an old one and gives no result, so the user would otherwise wait in vain.
  private func askToRetryDroppedTouch() {
    if hasDroppedTouch { request.report(.hint(.tryAgain)) }
    hasDroppedTouch = false
    hasAskedToRetry = false
  }

  /// Tells the user to lift the finger after 2 s. Somebody who keeps a finger on the reader would otherwise wait for
  /// ever, and not know why.
  private func remindToLift() {
    guard liftReminder == nil else { return }
    liftReminder = Loop.Timer(after: .seconds(2)) { [request, reader] in
      if request.holds(reader) { request.report(.hint(.liftFinger)) }
    }
  }
}
