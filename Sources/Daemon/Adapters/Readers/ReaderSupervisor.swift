import WhorlCore
import WhorlHelpers
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// Keeps one whorl-reader running, and keeps the list of readers that it has found.
///
/// Every kind of fresh start is a new process: after a crash, a hang, a failed open, or a failed probe, which libfprint
/// never repeats by itself.
@Daemon package final class ReaderSupervisor {
  /// The waits before each retry of a failed start. The list is finite because a start resets every reader, and a
  /// reader with the wrong firmware fails for ever. After the last retry, about a minute on, only `retrySoon` starts
  /// another.
  private static let retryDelays: [Duration] = [0, 0, 1, 2, 2, 4, 4, 8, 8, 16, 16].map { .seconds($0) }
  /// A process that has run for this long counts as a successful start, and resets `retries`, however it ends.
  private static let goodRun = Duration.seconds(10)
  /// After so many starts in a row that ended before their search did, the readers are reported as missing.
  private static let mostStartsWithoutSearch = 3

  private enum State {
    /// The last process is gone. Nil if no further start is planned.
    case waiting(Loop.Timer?)
    /// The last process has been killed, and the next one starts as soon as it has let go of its readers.
    case starting
    case running(ReaderProcess, since: Duration)
    case shutDown
  }

  package private(set) var readers: [RemoteReader] = []
  /// Called when a search has ended, and when readers come, go or change.
  package var onChange: @Daemon ([RemoteReader]) -> Void = { _ in }
  /// Called with a sentence for the log.
  package var onProblem: @Daemon (String) -> Void = { _ in }
  let clock: any DaemonClock
  /// Signalled when the readers have been found anew, and when a call is cancelled.
  let changed = Condition()

  private let route: HelperRoute
  private var state = State.waiting(nil)
  private var previous: ReaderProcess?
  private var retries = 0
  private var startsWithoutSearch = 0
  private var hasFailedProbe = false
  private var wasRetryingProbe = false
  private var probeRetry: Loop.Timer?
  private var isRestartDue = false

  package init(starting route: HelperRoute, clock: any DaemonClock) {
    self.route = route
    self.clock = clock
  }

  // MARK: Starting

  /// Starts the process, unless it is running or about to.
  package func startNow() {
    guard case .waiting = state else { return }
    guard let previous = previous.take() else { return launch() }
    state = .starting
    Loop.spawn {
      await previous.waitForExit()
      if case .starting = state { launch() }
    }
  }

  /// Call when somebody has wanted a reader and found none. It makes one more try, if the others are used up, and
  /// checks that the helper has not hung, in which case it would never notice a new reader.
  package func retrySoon() {
    let delay = Duration.seconds(2)
    if case .waiting(nil) = state { state = .waiting(Loop.Timer(after: delay) { [weak self] in self?.startNow() }) }
    if case .running(let process, _) = state { process.checkIsAlive() }
    if hasFailedProbe, probeRetry == nil { retryProbe(after: delay) }
  }

  /// Replaces the process as soon as no reader is in use, since a new one resets them all.
  package func restartWhenIdle() {
    isRestartDue = true
    restartIfDueAndIdle()
  }

  func restartIfDueAndIdle() {
    guard isRestartDue, case .running(let process, _) = state, !process.hasCalls,
      !readers.contains(where: \.isOpenInLiveProcess)
    else { return }
    process.dismiss()
  }

  package func shutDown() {
    let last = state
    state = .shutDown
    if case .running(let process, _) = last { process.dismiss() }
  }

  private func launch() {
    isRestartDue = false
    wasRetryingProbe = hasFailedProbe
    hasFailedProbe = false
    probeRetry = nil
    startsWithoutSearch += 1
    do {
      let process = try ReaderProcess(route)
      state = .running(process, since: clock.timeAwake)
      process.onReaders = { [unowned self, unowned process] in adopt($0, foundBy: process) }
      process.onProbeFailure = { [unowned self] in probeFailed($0) }
      process.onSearchOutdated = { [unowned self] in restartWhenIdle() }
      process.onEnd = { [unowned self] in processEnded(with: $0) }
    } catch {
      onProblem("whorl-reader could not be started: \(error.text)")
      planNextStart()
    }
  }

  // MARK: What happens to the process

  private func processEnded(with problem: Refusal?) {
    guard case .running(let process, let started) = state else { return }
    previous = process
    probeRetry = nil
    guard let problem else {
      state = .waiting(nil)
      return startNow()
    }
    onProblem("whorl-reader has been ended: \(problem.detail)")
    if clock.timeAwake - started >= Self.goodRun { retries = 0 }
    planNextStart()
  }

  private func planNextStart() {
    // Restart at once after the first failed searches, so that a call which is waiting for its reader soon gets it, or
    // hears that it is missing.
    let delay = startsWithoutSearch > 0 && startsWithoutSearch < Self.mostStartsWithoutSearch ? .zero : nextRetryDelay()
    state = .waiting(delay.map { Loop.Timer(after: $0) { [weak self] in self?.startNow() } })
    if startsWithoutSearch >= Self.mostStartsWithoutSearch { publish([]) }
  }

  private func nextRetryDelay() -> Duration? {
    defer { retries += 1 }
    return Self.retryDelays.dropFirst(retries).first
  }

  private func probeFailed(_ reason: String) {
    onProblem("libfprint could not start a reader: \(reason)")
    guard !hasFailedProbe else { return }
    hasFailedProbe = true
    if let delay = nextRetryDelay() { retryProbe(after: max(delay, .seconds(2))) }
  }

  private func retryProbe(after delay: Duration) {
    probeRetry = Loop.Timer(after: delay) { [weak self] in self?.restartWhenIdle() }
  }

  // MARK: The readers

  /// A reader that an earlier process had found keeps its object, and so its claims, its heat and its last finger.
  private func adopt(_ found: [FoundReader], foundBy process: ReaderProcess) {
    // A search that has gone well after failed probes ends that run of retries.
    if startsWithoutSearch > 0, wasRetryingProbe, !hasFailedProbe { retries = 0 }
    startsWithoutSearch = 0
    var known = readers
    let current = found.map { found in
      let place = RemoteReader.Place(process: process, found: found)
      let index = known.firstIndex { reader in
        guard let old = reader.place else { return false }
        guard old.process !== process else { return old.found.number == found.number }
        // Another device with the same id must not take over a scan that is waiting for this reader.
        return old.found.info.id == found.info.id && old.found.info.usb == found.info.usb
      }
      guard let reader = index.map({ known.remove(at: $0) }) else { return RemoteReader(at: place, of: self) }
      reader.place = place
      reader.info = found.info
      return reader
    }
    publish(current)
  }

  private func publish(_ current: [RemoteReader]) {
    for reader in readers where !current.contains(where: { $0 === reader }) { reader.place = nil }
    readers = current
    onChange(current)
    changed.signal()
  }
}
