import WhorlSystem
import WhorlWire

/// Tells the `ReaderScheduler` what happens, and carries out its commands on the real readers.
@Daemon package final class ReaderManager {
  package typealias Entry = (request: ReaderRequest, job: any ReaderJob)

  /// Signalled whenever a request or a reader changes its state.
  package let changed = Condition()
  let clock: any DaemonClock
  let timing: Timing
  private let configuration: Configuration
  private let sessions: (any SessionManager)?
  private let journal: Journal

  private let lingering = Lingering()
  private var scheduler = ReaderScheduler()
  private var entries: [ReaderScheduler.RequestID: Entry] = [:]
  /// Includes unplugged readers, until they have been closed.
  private var known: [ReaderScheduler.ReaderID: ReaderState] = [:]
  /// The readers that are plugged in; nil until the first search has ended.
  private var found: [ReaderState]?

  /// Called when readers come or go, and when a finger is put down or lifted.
  package var onChange: @Daemon () -> Void = {}
  /// Called when the list of readers has been set, before any request is given one of them.
  var onNewReaders: @Daemon () -> Void = {}
  /// Called when somebody wants a reader, and theirs is not there.
  package var onMissingReader: @Daemon () -> Void = {}

  init(
    clock: any DaemonClock, timing: Timing, configuration: Configuration, sessions: (any SessionManager)?,
    journal: Journal
  ) {
    self.clock = clock
    self.timing = timing
    self.configuration = configuration
    self.sessions = sessions
    self.journal = journal
  }

  // MARK: Readers

  package var all: [ReaderState] { found ?? [] }
  package var hasSearched: Bool { found != nil }

  /// The readers that are plugged in, with the one that the `reader` setting names first.
  package var inOrderOfPreference: [ReaderState] { all.filter(isPreferred) + all.filter { !isPreferred($0) } }

  package func isPreferred(_ reader: ReaderState) -> Bool {
    configuration.settings.preferredReader.map(reader.info.isNamed) ?? false
  }

  package func waitForFirstSearch() async { await changed.wait(atMost: .seconds(5)) { hasSearched } }

  package func setReaders(_ readers: [any Reader]) {
    let old = all
    let gone = old.filter { state in !readers.contains { $0 === state.reader } }
    found = readers.map { reader in
      old.first { $0.reader === reader }
        ?? ReaderState(reader, succeeding: gone.first { $0.info.id == reader.info.id }, at: self)
    }
    onNewReaders()
    for reader in all where known[reader.id] == nil {
      known[reader.id] = reader
      handle(.plugged(reader.id))
    }
    for reader in gone { handle(.unplugged(reader.id)) }
    onChange()
    reassess()
  }

  func isPlugged(_ reader: ReaderState) -> Bool { all.contains { $0 === reader } }
  func isOpen(_ reader: ReaderState) -> Bool { scheduler.isOpen(reader.id) }

  package func claim(_ reader: ReaderState) { handle(.claimed(reader.id)) }
  package func release(_ reader: ReaderState) { handle(.released(reader.id)) }

  /// Waits for a close that is under way, and returns its failure.
  package func resultOfClosing(_ reader: ReaderState) async -> Refusal? {
    await changed.wait { !scheduler.isClosing(reader.id) }
    return reader.closeFailure.take()
  }

  var isAsleep: Bool { scheduler.isAsleep }

  func setAsleep(_ isAsleep: Bool) {
    if !isAsleep { for reader in all { reader.health.forgetFailures() } }
    handle(isAsleep ? .sleep : .wake)
  }

  func waitUntilClosed() async { await changed.wait(atMost: .seconds(3)) { scheduler.isAllClosed } }

  func shutDown() async {
    setAsleep(true)
    for entry in entries.values { entry.request.end(Refusal(.shutdown)) }
    await waitUntilClosed()
  }

  // MARK: Requests

  package var listener: Entry? { scheduler.listener.flatMap { entries[$0] } }

  func isListening(on reader: ReaderState, for request: ReaderRequest) -> Bool {
    scheduler.listener(on: reader.id) == request.id
  }

  func readers(workingFor request: ReaderRequest) -> [ReaderState] {
    scheduler.readers(workingFor: request.id).compactMap { known[$0] }
  }

  func add(_ request: ReaderRequest, for job: any ReaderJob) {
    if entries.isEmpty { sessions?.setWatchingLid(true) }
    entries[request.id] = (request, job)
    handle(.requestAdded(request.id, request.priority))
    reassess()
  }

  func remove(_ request: ReaderRequest) {
    defer { changed.signal() }
    guard entries.removeValue(forKey: request.id) != nil else { return }
    if entries.isEmpty { sessions?.setWatchingLid(false) }
    handle(.requestEnded(request.id))
  }

  /// Asks every job again which readers it may use. Call it after any change that `Policy` can see.
  package func reassess() {
    var choices: [ReaderScheduler.RequestID: [ReaderScheduler.ReaderID]] = [:]
    var obstructed: [(entry: Entry, obstacle: Refusal)] = []
    for (id, entry) in entries {
      switch entry.job.chooseReaders().flatMap(entry.request.withoutUselessReaders) {
      case .success(let readers): choices[id] = readers.map(\.id)
      case .failure(let obstacle):
        if hasSearched || obstacle.cause != .noReader { obstructed.append((entry, obstacle)) }
      }
    }
    handle(.assessed(choices))
    for (entry, obstacle) in obstructed {
      if entry.job.waitsThrough(obstacle) { entry.request.pause(obstacle) } else { entry.request.end(obstacle) }
    }
  }

  // MARK: The scheduler

  func handle(_ event: ReaderScheduler.Event) {
    let commands = scheduler.handle(event)
    for id in known.keys where !scheduler.knows(id) { known[id] = nil }
    for command in commands { perform(command) }
    changed.signal()
  }

  private func perform(_ command: ReaderScheduler.Command) {
    switch command {
    case .open(let readerID, let requestID):
      guard let reader = known[readerID] else { return }
      let entry = entries[requestID]
      Loop.spawn { await open(reader, for: entry) }
    case .start(let requestID, let readerID):
      guard let reader = known[readerID] else { return }
      let entry = entries[requestID]
      Loop.spawn { await run(entry, on: reader) }
    case .close(let readerID):
      guard let reader = known[readerID] else { return }
      Loop.spawn {
        await reader.close()
        handle(.closed(readerID))
      }
    case .interrupt(let readerID): known[readerID]?.interrupt()
    case .distrustNextTouch(let id): entries[id]?.request.otherRequestsTouch = clock.timeAwake
    case .displace(let id, let winnerID):
      guard let request = entries[id]?.request, let winner = entries[winnerID]?.request else { return }
      if request.priority == .liftWatch {
        request.end(nil)
      } else if winner.priority == .housekeeping {
        // Housekeeping is over in a moment, so the user is not told of the pause.
        request.withdrawInvitation()
      } else {
        request.pause(Refusal(.displaced, winner.name(asToldTo: request)))
      }
    }
  }

  private func open(_ reader: ReaderState, for entry: Entry?) async {
    var succeeded = true
    do {
      try await reader.reader.open()
    } catch {
      succeeded = false
      noteFailure(error, of: reader, under: entry)
    }
    if !succeeded { reassess() }
    handle(.opened(reader.id, succeeded: succeeded))
  }

  private func run(_ entry: Entry?, on reader: ReaderState) async {
    var reopen = false
    do {
      if let entry, entry.request.holds(reader) { try await entry.job.use(reader) }
      if entry?.request.priority == .scan { lingering.begin(on: reader, at: self) }
      // Start the lift watch before the reader is given back, or the reader would be closed and opened again.
      if entry?.request.priority == .scan, entry?.request.hasEnded == true { LiftWatch.start(on: reader, at: self) }
    } catch {
      reopen = noteFailure(error, of: reader, under: entry)
    }
    if !reopen { await entry?.job.finishUsing(reader) }
    reassess()
    handle(.finished(reader.id, reopen: reopen))
  }

  /// Returns whether the job will try this reader again.
  @discardableResult private func noteFailure(_ error: ReaderError, of reader: ReaderState, under entry: Entry?) -> Bool
  {
    let failure: Refusal
    var wasRestarted = false
    switch error {
    case .cancelled: return false
    case .failed(let refusal): failure = refusal
    case .restarted(let refusal):
      failure = refusal
      wasRestarted = true
    }
    // Stop holding the reader open, so that the next request gets one that has been reset.
    lingering.end(on: reader, at: self)
    let mayPass = failure.cause.isReaderTrouble
    if mayPass {
      journal.note(.warning, "\(reader.info.name): \(failure.message)", topic: "reader \(reader.info.id)")
      journal.problems.add(reader.info.driver + ": " + failure.message)
      reader.health.noteFailure(failure) { [weak self] in self?.reassess() }
    }
    guard let (request, job) = entry else { return false }
    // While another reader serves the request, its user need not hear of this one.
    if scheduler.readers(chosenBy: request.id).contains(where: { $0 != reader.id }) {
      if !mayPass { request.giveUp(on: reader, after: failure) }
      return mayPass
    }
    // Every kind of request is retried after a crash of the driver, unless the driver keeps crashing.
    let retries = (wasRestarted && !reader.health.keepsFailing) || (mayPass && job.retries(reader, after: failure))
    if retries { request.pause(failure) } else { request.end(failure) }
    return retries
  }
}
