import WhorlSystem
import WhorlWire

/// What a scan works with.
@Daemon struct ScanContext {
  let readers: ReaderManager
  let users: UserStates
  let ports: ReaderPorts
  let usualFingers: any LockoutStore
  let seat: SeatMonitor
  let features: any FeatureSet
  let clock: any DaemonClock
  let timing: Timing
  let journal: Journal
  let watchers: ScanWatchers
  let screenLocks: ScreenLocks
}

/// One request for a finger, on every reader that holds a print of the user's. `acceptMatch` is the only way to a match
/// in the whole daemon.
@Daemon final class FingerScan: ReaderJob {
  /// One reader compares touches with these prints, which were read at that `Prints.revision`.
  private struct Comparison {
    let reader: ReaderState
    let candidates: [EnrolledFinger]
    let revision: Int?
  }

  private enum State {
    /// The first match or miss ends all of these, so that one try has one result.
    case scanning([Comparison])
    /// The miss is not on disk yet. Until it is, the client is told nothing, and the request keeps the reader.
    case countingMiss(ReaderState)
    case matched(EnrolledFinger, on: ReaderState)
  }

  let exchange: Exchange
  private let context: ScanContext
  private let options: ScanOptions
  private let request: ReaderRequest
  private var pacings: [ReaderScheduler.ReaderID: ScanPacing] = [:]
  private var state = State.scanning([])
  /// The latest scan that missed, or whose print the sensor did not have. `finishUsing` then has the sensor checked for
  /// lost prints.
  private var failedScan: (reader: ReaderState, cause: Cause)?
  private var triesLeft: Int
  /// The search for a locker that began as the finger came down. It runs while the sensor compares.
  private var lockerSearch: (started: Duration, result: Task<String?, Never>)?

  init(for exchange: Exchange, in context: ScanContext) {
    self.exchange = exchange
    self.context = context
    options = exchange.scanOptions ?? ScanOptions()
    triesLeft = max(options.tries, 1)
    request = ReaderRequest(scanningFor: exchange, at: context.readers)
  }

  /// Returns at the match. The reader may need longer, since some wait for the finger to lift.
  func run() async throws(Refusal) -> Finger {
    try exchange.throwIfCancelled()
    let timeout = options.timeout.map { request.end(after: .milliseconds($0), with: .timedOut) }
    // A request such as sudo's gives the reader up after `Timing.unattended`. Many lockers never tell logind of the
    // lock, so a forgotten sudo could otherwise take the touch that was meant for the lock screen.
    let yields = caller.kind.yieldsToLockScreen
    let giveUp = yields ? request.end(after: context.timing.unattended, with: .readerGivenUp) : nil
    defer { withExtendedLifetime([timeout, giveUp]) {} }

    facts.standing?.startAsking()
    context.screenLocks.pausePromptsBehindPossibleLocker(in: exchange)
    var refusal = await request.run(self)
    // A caller that `isUnknownHost` may have been waiting for this scan to end.
    context.readers.reassess()
    if case .matched = state { refusal = await obstacleToMatch() }
    context.watchers.scanEnded(in: exchange, with: refusal)
    if refusal == nil, case .matched(let match, let reader) = state {
      Loop.spawn {
        await context.usualFingers.setUsualFinger(match.finger, of: caller.user)
        guard let print = match.print else { return }
        await context.ports.recordMatch(of: print, among: facts.latest.usableFingers, on: reader.info, by: caller.uid)
      }
      return match.finger
    }
    throw refusal ?? Refusal(.appCancel)
  }

  func cancel() { request.end(Refusal(.appCancel)) }

  /// Why a match that has just been made must not count. It looks for a locker and checks the account, because the
  /// daemon gets no event when a locker such as i3lock starts, or when an account is locked.
  private func obstacleToMatch() async -> Refusal? {
    await facts.standing?.waitForAnswer()
    facts.noteRunningLocker(await lockerAtTouch())
    do {
      let obstacle = try facts.requirement().readerObstacle
      return obstacle?.outcome == .lockout || obstacle?.cause == .screenLocked ? obstacle : nil
    } catch {
      return error
    }
  }

  private func lockerAtTouch() async -> String? {
    // Search again unless the search from `.fingerDown` is recent. Not every driver sends that event, and an older
    // search may belong to another touch.
    guard let lockerSearch, context.clock.timeAwake - lockerSearch.started < .milliseconds(250) else {
      return await facts.lookForLocker()
    }
    return await lockerSearch.result.value
  }

  private var caller: Caller { exchange.caller }
  private var facts: FactFinder { exchange.facts }

  private var comparisons: [Comparison] { if case .scanning(let all) = state { all } else { [] } }

  // MARK: Getting the readers

  func chooseReaders() -> Result<[ReaderState], Refusal> {
    let choice = facts.usableReaders().flatMap {
      exchange.dialogIsCovered ? .failure(Refusal(.dialogCovered)) : .success($0)
    }
    if case .countingMiss(let reader) = state {
      let others = ((try? choice.get()) ?? []).filter { $0 !== reader }
      return .success([reader] + others)
    }
    // The user's prints have changed, so the scan starts again with the new ones.
    for comparison in comparisons where comparison.revision != facts.printsRevision { comparison.reader.interrupt() }
    return choice.mapError { obstacle in
      let givesUp = obstacle.cause == .asleep && caller.kind.yieldsToLockScreen && options.waits
      return givesUp ? Refusal(.readerGivenUp) : obstacle
    }
  }

  func waitsThrough(_ obstacle: Refusal) -> Bool {
    if obstacle.cause == .dialogCovered { return true }
    guard options.waits, !facts.latest.usableFingers.isEmpty else { return false }
    // Wait through a restart of logind, but only if logind had located this caller before it went away.
    let waitsForLogind = obstacle.cause == .presenceUnknown && facts.location.problem == nil
    return obstacle.cause.isTemporary || obstacle.cause.isReaderTrouble || obstacle.cause == .displaced
      || waitsForLogind
  }

  /// Lockers on the bus never ask again after an error. So a scan on the bus ends only if the reader keeps failing, and
  /// never for sleep, heat or unplugging.
  func retries(_ reader: ReaderState, after failure: Refusal) -> Bool {
    guard options.waits else { return false }
    return caller.door == .socket || !reader.health.keepsFailing || failure.cause == .noReader
      || failure.cause == .readerHot || context.seat.isNearSleep
  }

  var candidates: [EnrolledFinger] { comparisons.flatMap(\.candidates) }
  var isCountingMiss: Bool { if case .countingMiss = state { true } else { false } }

  // MARK: One scan

  func use(_ reader: ReaderState) async throws(ReaderError) {
    exchange.earlyOpening?.end()
    let pacing =
      pacings[reader.id]
      ?? ScanPacing(
        for: request, on: reader, waitsForLift: options.waitsForLift, clock: context.clock, timing: context.timing)
    pacings[reader.id] = pacing
    await pacing.restIfDue()
    if context.seat.isNearSleep {
      await facts.lookUpHomeAgain()
      context.readers.reassess()
    }
    await waitUntilMissIsCounted()
    guard request.holds(reader) else { return }

    let prints = ScanPrints(of: exchange, on: reader.info, usualFingers: context.usualFingers)
    guard !prints.candidates.isEmpty else { return request.end(Refusal(.noPrints)) }
    let finger = ScanPrints.expectedFinger(of: exchange, usualFingers: context.usualFingers)
    state = .scanning(
      comparisons + [Comparison(reader: reader, candidates: prints.candidates, revision: facts.printsRevision)])
    var failure: ReaderError?
    do {
      try await pacing.scan(prints.scan, timeToFinish: caller.door == .bus ? context.timing.finish : .zero) {
        [self] event in
        handle(event, from: reader, invitation: .ready(finger: finger, swipe: reader.info.isSwipe))
      }
    } catch {
      failure = error
    }
    await waitUntilMissIsCounted()
    endComparison(on: reader)
    if case .failed(let refusal) = failure, refusal.cause == .printLost { failedScan = (reader, .printLost) }
    if let failure { throw failure }
  }

  func finishUsing(_ reader: ReaderState) async {
    guard request.hasEnded, let failedScan, failedScan.reader === reader else { return }
    await context.features.scanFailed(on: reader, isPrintLost: failedScan.cause == .printLost)
  }

  /// Waits until the last miss has been written. Before that, no touch may be judged and no reader given back.
  private func waitUntilMissIsCounted() async { await context.readers.changed.wait { !isCountingMiss } }

  private func endComparison(on reader: ReaderState) {
    if case .scanning(let all) = state { state = .scanning(all.filter { $0.reader !== reader }) }
  }

  /// A scan has one result. Whatever the driver reports after it is ignored.
  private func handle(_ event: ReaderEvent, from reader: ReaderState, invitation: Progress) {
    guard let comparison = comparisons.first(where: { $0.reader === reader }) else { return }
    switch event {
    case .listening:
      request.invite(invitation)
      if request.isInviting { context.watchers.scanStarted(in: exchange) }
    case .fingerDown:
      facts.standing?.startAsking()
      lockerSearch = (context.clock.timeAwake, Loop.task { [facts] in await facts.lookForLocker() })
    case .fingerUp, .fingerLifted, .fingerNeeded, .stagePassed: break
    case .hint(let hint):
      endComparison(on: reader)
      request.withdrawInvitation()
      request.report(.hint(hint))
    case .matched(let index) where comparison.candidates.indices.contains(index):
      endComparison(on: reader)
      request.withdrawInvitation()
      acceptMatch(comparison.candidates[index], of: comparison)
    case .matched, .missed:
      for other in comparisons where other.reader !== reader { other.reader.interrupt() }
      state = .countingMiss(reader)
      failedScan = (reader, .triesUsed)
      request.withdrawInvitation()
      Loop.spawn { await countMiss() }
    }
  }

  private func acceptMatch(_ finger: EnrolledFinger, of comparison: Comparison) {
    // This asks Policy again, and takes the reader away if the request may no longer have it.
    context.readers.reassess()
    guard request.holds(comparison.reader), comparison.revision == facts.printsRevision else { return }
    state = .matched(finger, on: comparison.reader)
    failedScan = nil
    request.end(nil)
  }

  /// A miss counts even if the request is over, and it is on disk before anybody hears of it.
  private func countMiss() async {
    defer {
      state = .scanning([])
      context.readers.reassess()
    }
    context.journal.miss(in: exchange)
    exchange.tally.misses += 1
    do { try await context.users.recordMiss(of: caller.user) } catch { return request.end(error) }

    facts.readCurrentState()
    let now = facts.latest
    triesLeft = now.fingerRefusal == nil ? min(triesLeft - 1, now.user.lockout.missesLeft(under: now.settings)) : 0
    request.report(.miss(triesLeft: triesLeft))
    if triesLeft <= 0 { request.end(now.fingerRefusal ?? Refusal(.triesUsed)) }
  }
}
