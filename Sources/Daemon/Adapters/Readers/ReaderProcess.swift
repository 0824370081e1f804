import WhorlCore
import WhorlHelpers
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// One whorl-reader process: the calls that it is running, and its watchdog. If it crashes, hangs or breaks the
/// protocol, it is killed, and each of its calls ends with `ReaderError.restarted`.
@Daemon final class ReaderProcess {
  private static let mostReaders = 32
  /// How long the helper may take to send its first message. One that systemd has started cannot be killed before then,
  /// since its pid is unknown, but it holds no reader yet either.
  private static let secondsToStart = 10

  private struct RunningCall {
    var check: CallCheck
    let events: @Daemon (ReaderEvent) -> Void
    let finish: @Daemon (Result<[Print], ReaderError>) -> Void
    /// The watchdog has cancelled the call because it took too long.
    var isOverdue = false
  }

  var onReaders: @Daemon ([FoundReader]) -> Void = { _ in }
  var onProbeFailure: @Daemon (String) -> Void = { _ in }
  var onSearchOutdated: @Daemon () -> Void = {}
  /// Called once, with what went wrong; nil if the process was dismissed.
  var onEnd: @Daemon (Refusal?) -> Void = { _ in }

  private let connection: HelperConnection<ReaderReply>
  private var calls: [Int: RunningCall] = [:]
  private var lastCallNumber = 0
  private var watchdog = Watchdog()
  private var watchdogTimer: Loop.Timer?
  /// Nil once the first message has come.
  private var secondsLeftToStart: Int? = secondsToStart
  private var pingsSent = 0
  private var pongsReceived = 0
  /// The number of the watchdog's latest ping. `catchUp` sends others.
  private var watchdogPing = 0
  private let ponged = Condition()

  init(_ route: HelperRoute) throws(Errno) {
    connection = try HelperConnection(route)
    connection.onMessage = { [weak self] in self?.handle($0) ?? false }
    connection.onEnd = { [weak self] in self?.ended($0) }
    keepWatching()
  }

  var hasEnded: Bool { connection.hasEnded }
  var hasCalls: Bool { !calls.isEmpty }

  func dismiss() { connection.end(.dismissed) }
  func waitForExit() async { await connection.waitForExit(atMost: .seconds(3)) }

  // MARK: Calls

  /// `started` is given the call's number, for `cancel`. Returns the prints that the call has made or listed.
  func run(
    _ call: ReaderCall, on reader: FoundReader, events: @escaping @Daemon (ReaderEvent) -> Void,
    started: (Int) -> Void
  ) async throws(ReaderError) -> [Print] {
    guard !hasEnded else { throw .restarted(.driverCrashed) }
    lastCallNumber += 1
    let number = lastCallNumber
    var result: Result<[Print], ReaderError>?
    let finished = Condition()
    calls[number] = RunningCall(check: CallCheck(of: call, on: reader.info.id), events: events) {
      result = $0
      finished.signal()
    }
    watchdog.started(call, numbered: number)
    keepWatching()
    connection.send(ReaderCommand.start(call: number, reader: reader.number, call))
    started(number)
    await finished.wait { result != nil }
    return try (result ?? .failure(.cancelled)).get()
  }

  func cancel(_ number: Int) {
    guard calls[number] != nil else { return }
    watchdog.cancelled(number)
    connection.send(ReaderCommand.cancel(call: number))
  }

  /// True if a ping is answered in time. The helper answers in order, so all its earlier events have then arrived.
  func catchUp(within limit: Duration) async -> Bool {
    let number = ping()
    return await ponged.wait(atMost: limit) { pongsReceived >= number }
  }

  // MARK: Replies

  /// Returns false if the reply breaks the protocol.
  private func handle(_ reply: ReaderReply) -> Bool {
    secondsLeftToStart = nil
    do throws(CallCheck.Violation) {
      switch reply {
      case .started: break
      case .readers(let readers):
        guard readers.count <= Self.mostReaders, Set(readers.map(\.number)).count == readers.count else { return false }
        watchdog.searchEnded()
        onReaders(readers)
      case .probeFailed(let reason): onProbeFailure(reason.printable(limit: 300))
      case .searchIsOutdated: onSearchOutdated()
      case .event(let number, let event):
        guard let event = try calls[number]?.check.accept(event) else { return false }
        calls[number]?.events(event)
      case .print(let number, let print): return try calls[number]?.check.accept(print) != nil
      case .ended(let number, let ending):
        guard let result = try calls[number]?.check.accept(ending) else { return false }
        finish(number, with: result)
      case .pong:
        guard pongsReceived < pingsSent else { return false }
        pongsReceived += 1
        ponged.signal()
      }
    } catch {
      return false
    }
    return true
  }

  private func finish(_ number: Int, with result: Result<[Print], ReaderError>) {
    guard let call = calls.removeValue(forKey: number) else { return }
    watchdog.ended(number)
    call.finish(result.mapError { call.isOverdue && !hasEnded ? .failed(.driverHung) : $0 })
  }

  private func ended(_ ending: HelperConnection<ReaderReply>.Ending) {
    watchdogTimer = nil
    let problem: Refusal? =
      switch ending {
      case .hungUp where secondsLeftToStart != nil: Refusal(.readerError, tr("whorl-reader did not start"))
      case .hungUp: .driverCrashed
      case .sentNonsense: Refusal(.readerError, tr("its driver sent nonsense"))
      case .stoppedAnswering: .driverHung
      case .dismissed: nil
      }
    onEnd(problem)
    for number in calls.keys { finish(number, with: .failure(problem.map(ReaderError.restarted) ?? .cancelled)) }
  }

  // MARK: The watch

  /// Ends the process if it turns out to be stopped or blocked, although it runs no call.
  func checkIsAlive() {
    guard !watchdog.isNeeded else { return }
    watchdog.expectSignOfLife()
    watchdogPing = ping()
    keepWatching()
  }

  private func keepWatching() {
    guard watchdogTimer == nil, watchdog.isNeeded, !hasEnded else { return }
    watchdogTimer = Loop.Timer(after: .seconds(1)) { [weak self] in self?.secondPassed() }
  }

  private func secondPassed() {
    watchdogTimer = nil
    // Read first, so that a miss which the helper has sent is counted even if the helper is about to be killed.
    connection.receiveWaitingMessages()
    guard watchdog.isNeeded, !hasEnded else { return }
    secondsLeftToStart? -= 1
    let isAnswering = pongsReceived >= watchdogPing
    let actions = watchdog.secondPassed(withPingAnswered: isAnswering)
    if actions.contains(.endHelper) || secondsLeftToStart == 0 || connection.isStopped {
      return connection.end(.stoppedAnswering)
    }
    for case .cancel(let number) in actions {
      calls[number]?.isOverdue = true
      cancel(number)
    }
    if isAnswering { watchdogPing = ping() }
    keepWatching()
  }

  /// Returns the ping's number.
  private func ping() -> Int {
    pingsSent += 1
    connection.send(ReaderCommand.ping)
    return pingsSent
  }
}

extension Refusal {
  fileprivate static var driverCrashed: Refusal { Refusal(.readerError, tr("its driver has crashed")) }
  fileprivate static var driverHung: Refusal { Refusal(.readerError, tr("it does not respond")) }
}
