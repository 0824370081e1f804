import WhorlSystem

/// One operation of a reader that waits for fingers: whether one is down, and how to end the wait.
@Daemon final class FingerWait {
  private(set) var fingerIsDown = false
  /// Whether the driver says that it is waiting for a finger.
  private(set) var needsFinger = false
  /// Set while a finger has been read or is being read and its result is still to come. It is the time by which that
  /// result is expected.
  private(set) var resultDue: Duration?
  private var hasVerdict = false
  private var cancellation: Loop.Timer?

  private let reader: any Reader
  private let clock: any DaemonClock
  private let lastScan: Duration
  private let timeToFinish: Duration
  private let liftCheck: LiftCheck?

  init(on reader: any Reader, clock: any DaemonClock, timing: Timing, liftCheck: LiftCheck?, timeToFinish: Duration) {
    self.reader = reader
    self.clock = clock
    self.lastScan = timing.lastScan
    self.liftCheck = liftCheck
    self.timeToFinish = timeToFinish
  }

  func note(_ event: ReaderEvent) {
    switch event {
    case .listening, .fingerLifted: break
    case .fingerNeeded(let isNeeded): needsFinger = isNeeded
    case .fingerDown:
      fingerIsDown = true
      resultDue = clock.timeAwake + lastScan
    case .fingerUp:
      fingerIsDown = false
      if resultDue != nil { resultDue = clock.timeAwake + lastScan }
    case .hint, .stagePassed: noteResult()
    case .matched, .missed:
      hasVerdict = true
      noteResult()
    }
  }

  private func noteResult() {
    resultDue = nil
    if cancellation != nil { reader.cancel() }
  }

  /// Cancels the reader's operation. A finger that is already down gets time to give its result first, so that a cancel
  /// cannot hide a miss.
  func interrupt() {
    guard cancellation == nil else { return }
    liftCheck?.stop()
    let grace = resultDue.map { fingerIsDown ? lastScan : max($0 - clock.timeAwake, .zero) } ?? .zero
    cancellation = Loop.Timer(after: hasVerdict ? max(grace, timeToFinish) : grace) { [reader] in reader.cancel() }
  }

  /// Cancels at once if the driver has reported a match or a miss, instead of giving it `timeToFinish`.
  func cancelIfFinishing() { if hasVerdict { reader.cancel() } }

  func end() {
    liftCheck?.stop()
    cancellation = nil
  }
}
