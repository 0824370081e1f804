import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// A reader, and what the daemon remembers of it between requests: its failures, its heat, and the last finger on it.
@Daemon package final class ReaderState {
  private typealias FingerOperation<Value> = (@escaping @Daemon (ReaderEvent) -> Void) async throws(ReaderError) ->
    Value

  let id = newIdentifier()
  package let reader: any Reader
  package let health: ReaderHealth
  package var heat = Heat()
  private(set) var lastPress: LastPress
  /// Nil unless the reader is waiting for a finger.
  private(set) var fingerWait: FingerWait?
  /// How often a finger has come down, gone up or given a result. The simulator waits for it to change.
  package private(set) var touches = 0
  /// Why the latest close failed. fprintd's `Release` reports that.
  var closeFailure: Refusal?
  /// When a failed scan last made the daemon look for prints that the sensor has lost.
  package var lastSearchForLostPrints: Duration?

  private weak var manager: ReaderManager?
  private let clock: any DaemonClock
  private let timing: Timing
  /// When `heat` was last advanced, in time awake. Sleep is left out because libfprint's estimate does not cool during
  /// it.
  private var heatUpdated: Duration

  /// A reader that drops off the USB bus and comes back, as many do in sleep, is a new object. It is still the same
  /// reader, with the same finger on it, so the old object is passed as `predecessor`.
  init(_ reader: any Reader, succeeding predecessor: ReaderState?, at manager: ReaderManager) {
    health = predecessor?.health ?? ReaderHealth()
    lastPress = predecessor?.lastPress ?? LastPress()
    self.reader = reader
    self.manager = manager
    clock = manager.clock
    timing = manager.timing
    heatUpdated = clock.timeAwake
  }

  package var info: ReaderInfo { reader.info }
  package var fingerIsDown: Bool { fingerWait?.fingerIsDown ?? false }
  package var mayHaveHeldFinger: Bool { lastPress.mayBeHeld }
  package var needsFinger: Bool { fingerWait?.needsFinger ?? false }

  /// A finger has been read or is being read, and its result is still to come.
  package var isResultDue: Bool { fingerWait?.resultDue != nil }

  func close() async {
    closeFailure = nil
    do { try await reader.close() } catch { if case .failed(let failure) = error { closeFailure = failure } }
  }

  /// Ends the wait for a finger, if there is one.
  func interrupt() { fingerWait?.interrupt() }

  /// Reads one finger. The result is dropped if that finger has given one already, or if it comes down within
  /// `quietTime`, and this then returns false. After a result, an interrupt gives the driver `timeToFinish` before it
  /// cancels.
  @discardableResult func scan(
    _ scan: LastPress.Scan, quietTime: Duration? = nil, timeToFinish: Duration = .zero,
    events: @escaping @Daemon (ReaderEvent) -> Void
  ) async throws(ReaderError) -> Bool {
    let quietTime = quietTime ?? lastPress.quietTime(timing)
    let check = LiftCheck(quietTime: quietTime, on: reader) { [self] event in
      if case .listening = event, quietTime != nil { lastPress.noteClearReader() }
      events(event)
    } restartScan: { [self] in
      interrupt()
    }
    try await listen(through: check, timeToFinish: timeToFinish) { [self] event in
      check.handle(event)
      lastPress.note(event, in: scan)
    } during: { events throws(ReaderError) in
      try await reader.scan(against: scan.prints, identifying: scan.identifying, events: events)
    }
    // Pause briefly, or a finger that rests on the reader would keep it scanning without a break.
    if check.state != .passed, lastPress.mayBeHeld { await pause(for: .milliseconds(100)) }
    return check.state != .sawFinger
  }

  /// Returns when the finger that gave the latest result has gone, or the request has lost the reader. Returns at once if
  /// that result left no scan to repeat.
  package func waitForLift(in request: ReaderRequest) async throws(ReaderError) {
    guard let repeated = lastPress.scanToRepeat else { return }
    do {
      try await scanUntilLift(repeated, in: request)
    } catch .failed(let refusal) where !refusal.cause.isReaderTrouble {
      // Those prints have been deleted since.
      return
    }
  }

  /// Like `waitForLift(in:)`, for a result that left no scan to repeat. Any print will do.
  package func waitForLift(in request: ReaderRequest, scanningAgainst print: Print) async throws(ReaderError) {
    guard info.scanLimits.survivesCancel else { return }
    do {
      try await scanUntilLift(LastPress.Scan(prints: [print], identifying: false), in: request)
    } catch .failed {
      // The sensor may have lost that print, which must not keep anyone from enrolling another.
      return
    }
  }

  private func scanUntilLift(_ repeated: LastPress.Scan, in request: ReaderRequest) async throws(ReaderError) {
    var hasAskedToLift = false
    while lastPress.mayBeHeld, request.holds(self) {
      let wasClear = try await scan(repeated) { [self] event in if case .listening = event { interrupt() } }
      guard !wasClear, !hasAskedToLift else { continue }
      hasAskedToLift = true
      request.report(.hint(.liftFinger))
    }
  }

  /// Runs the scan with which an enrolment looks for its finger among the known prints. Its touch approves no request
  /// after it.
  package func scanForDuplicate(among prints: [Print], events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  {
    try await listenForEnrolment(events: events) { events throws(ReaderError) in
      try await reader.scan(against: prints, identifying: true, events: events)
    }
  }

  /// Reads a finger until it has a print. The last touch approves no request after it.
  package func enroll(_ finger: Finger, of user: String, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError) -> Print
  {
    var stagesPassed = 0
    let print = try await listenForEnrolment { event in
      if case .stagePassed(let done) = event { stagesPassed = done }
      events(event)
    } during: { events throws(ReaderError) in
      try await reader.enroll(finger, of: user, events: events)
    }
    // Some drivers report the last stage only by returning the print.
    if stagesPassed < info.enrolStages { noteResultWithoutEvent() }
    return print
  }

  private func listenForEnrolment<Value>(
    events: @escaping @Daemon (ReaderEvent) -> Void, during operation: FingerOperation<Value>
  ) async throws(ReaderError) -> Value {
    // A finger that is down was meant for the enrolment, even if that is cancelled before it has a result.
    defer { if lastPress.isDown { lastPress.noteResult(of: nil) } }
    let noteAndPassOn: @Daemon (ReaderEvent) -> Void = { [self] event in
      lastPress.note(event, in: nil)
      events(event)
    }
    return try await listen(events: noteAndPassOn, during: operation)
  }

  private func listen<Value>(
    through liftCheck: LiftCheck? = nil, timeToFinish: Duration = .zero,
    events: @escaping @Daemon (ReaderEvent) -> Void, during operation: FingerOperation<Value>
  ) async throws(ReaderError) -> Value {
    let wait = FingerWait(on: reader, clock: clock, timing: timing, liftCheck: liftCheck, timeToFinish: timeToFinish)
    let started = clock.timeAwake
    updateHeat()
    lastPress.beginOperation()
    fingerWait = wait
    defer {
      updateHeat()
      wait.end()
      fingerWait = nil
      manager?.onChange()
      if clock.timeAwake - started > .seconds(10) { health.noteWorking() }
    }
    do {
      return try await operation { [self] event in
        wait.note(event)
        announce(event)
        events(event)
      }
    } catch {
      // The error answers a touch if a finger is down. A duplicate always does, though the driver may not have said so.
      if case .failed(let refusal) = error, lastPress.isDown || refusal.cause == .duplicateFinger {
        noteResultWithoutEvent()
      }
      throw error
    }
  }

  /// Counts the way in which an operation ended as a finger's result, so that no other request takes the same touch.
  private func noteResultWithoutEvent() {
    lastPress.noteResult(of: nil)
    noteTouch()
  }

  /// How long the next scan may last, and the rest that must follow if it does. Nil if it can last for ever.
  func scanLimit(attended: Bool) -> (listen: Duration, rest: Duration)? {
    updateHeat()
    let limits = info.scanLimits
    let untilWarm = info.heatsUp ? heat.listeningTime(attended: attended, pulse: limits.pulse) : nil
    if let longest = limits.longestScan, longest < untilWarm ?? .seconds(Int32.max) { return (longest, .zero) }
    return untilWarm.map { ($0, limits.pulse.rest) }
  }

  private func announce(_ event: ReaderEvent) {
    switch event {
    case .listening, .fingerLifted: break
    case .fingerNeeded: manager?.onChange()
    case .fingerDown, .fingerUp:
      manager?.onChange()
      noteTouch()
    case .hint: noteTouch()
    case .matched, .missed, .stagePassed:
      health.noteWorking()
      noteTouch()
    }
  }

  private func noteTouch() {
    touches += 1
    manager?.handle(.touched(id))
  }

  private func updateHeat() {
    let now = clock.timeAwake
    heat.advance(by: now - heatUpdated, listening: fingerWait != nil)
    heatUpdated = now
  }
}
