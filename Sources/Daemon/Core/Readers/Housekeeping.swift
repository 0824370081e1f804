import WhorlSystem
import WhorlWire

extension ReaderManager {
  /// Runs one short operation on a reader, such as listing its storage. It goes before the scans that are waiting.
  package func borrow<Value: Sendable>(
    _ reader: ReaderState, for program: String, _ work: @escaping @Daemon () async throws(ReaderError) -> Value
  ) async throws(Refusal) -> Value {
    let request = ReaderRequest(.housekeeping, by: program, at: self)
    var value: Value?
    let refusal = await request.run(
      JobOnOneReader(reader, at: self) { () throws(ReaderError) in
        value = try await work()
        request.end(nil)
      })
    await request.waitUntilReleased()
    guard let value else { throw refusal ?? Refusal(.noReader) }
    return value
  }

  /// Opens a reader that has been claimed, without disturbing a request that has it open already.
  package func open(_ reader: ReaderState, for program: String) async throws(Refusal) {
    if !isOpen(reader) { try await borrow(reader, for: program) {} }
  }
}

/// Keeps the reader scanning after a request has ended, until the finger has lifted. The next request then need not
/// wait for the lift.
@Daemon enum LiftWatch {
  static func start(on reader: ReaderState, at manager: ReaderManager) {
    guard reader.lastPress.scanToRepeat != nil, reader.info.scanLimits.survivesCancel else { return }
    let request = ReaderRequest(.liftWatch, by: executablePath, at: manager)
    let limit = request.end(after: manager.timing.linger, with: .timedOut)
    let job = JobOnOneReader(reader, at: manager) { () throws(ReaderError) in
      defer { withExtendedLifetime(limit) {} }
      try await reader.waitForLift(in: request)
      request.end(nil)
    }
    manager.add(request, for: job)
  }
}

/// The daemon's own work, which only sleep and unplugging can obstruct.
@Daemon private final class JobOnOneReader: ReaderJob {
  private let reader: ReaderState
  private let manager: ReaderManager
  private let work: @Daemon () async throws(ReaderError) -> Void

  init(_ reader: ReaderState, at manager: ReaderManager, work: @escaping @Daemon () async throws(ReaderError) -> Void) {
    self.reader = reader
    self.manager = manager
    self.work = work
  }

  func chooseReaders() -> Result<[ReaderState], Refusal> {
    if manager.isAsleep { return .failure(Refusal(.asleep)) }
    return manager.isPlugged(reader) ? .success([reader]) : .failure(Refusal(.noReader))
  }

  func use(_ reader: ReaderState) async throws(ReaderError) { try await work() }
}
