import WhorlCore
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// A reader whose driver runs in whorl-reader. The object outlasts that process: after a restart, a call waits for the
/// new process to find the reader, and opens it there first if the core believes it to be open.
@Daemon package final class RemoteReader: Reader {
  /// A reader as one process knows it.
  struct Place {
    let process: ReaderProcess
    let found: FoundReader
  }

  package internal(set) var info: ReaderInfo
  /// Nil once the reader has been unplugged, or a new process has not found it.
  var place: Place?
  /// For the simulator: libfprint's virtual driver waits for a command before each call on its storage.
  var beforeStorageCall: (@Daemon () -> Void)?

  private unowned let supervisor: ReaderSupervisor
  /// Where the reader was last opened; nil while the core has it closed.
  private var openPlace: Place?
  private var runningCall: (process: ReaderProcess, number: Int)?
  private var isCancelled = false
  /// A wait for a finger has been cancelled or has failed since the reader was opened.
  private var mayBeArmed = false

  init(at place: Place, of supervisor: ReaderSupervisor) {
    self.place = place
    self.supervisor = supervisor
    info = place.found.info
  }

  var isOpenInLiveProcess: Bool { openPlace?.process.hasEnded == false }

  package func open() async throws(ReaderError) {
    isCancelled = false
    try await open(at: livePlace())
  }

  package func close() async throws(ReaderError) {
    // A process that has ended has closed its readers.
    guard let place = openPlace, !place.process.hasEnded else { return openPlace = nil }
    defer {
      openPlace = nil
      supervisor.restartIfDueAndIdle()
    }
    do { _ = try await place.process.run(.close, on: place.found, events: { _ in }, started: { _ in }) } catch {
      guard case .failed = error else { return }
      replaceProcessIfUSB()
      throw error
    }
  }

  package func scan(against prints: [Print], identifying: Bool, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  {
    // libfprint's verify would accept a print of another driver.
    guard prints.allSatisfy({ $0.readerID == info.id }), identifying || prints.count == 1 else {
      throw .failed(Refusal(.printsForOtherReader))
    }
    do {
      try await perform(.scan(prints.map { PrintBytes($0.bytes) }, identifying: identifying), events: events)
    } catch .cancelled {
      // Not an error: a poor scan also ends as cancelled, after its hint.
    }
  }

  package func enroll(_ finger: Finger, of user: String, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError) -> Print
  {
    let prints = try await perform(.enroll(finger, user: user, date: supervisor.clock.now.wall), events: events)
    guard let print = prints.first else {
      throw .failed(Refusal(.readerError, tr("it made a print that cannot be stored")))
    }
    return print
  }

  package func storedPrints() async throws(ReaderError) -> [Print] { try await perform(.listStorage) }
  package func delete(_ print: Print) async throws(ReaderError) { try await perform(.delete(PrintBytes(print.bytes))) }
  package func clearStorage() async throws(ReaderError) { try await perform(.clearStorage) }

  package func cancel() {
    isCancelled = true
    if let (process, number) = runningCall { process.cancel(number) }
    supervisor.changed.signal()
  }

  package func catchUp(within limit: Duration) async -> Bool {
    await runningCall?.process.catchUp(within: limit) ?? false
  }

  @discardableResult private func perform(
    _ call: ReaderCall, events: @escaping @Daemon (ReaderEvent) -> Void = { _ in }
  )
    async throws(ReaderError) -> [Print]
  {
    isCancelled = false
    if mayBeArmed, info.scanLimits.staysArmed { try await close() }
    let place = try await livePlace()
    if openPlace?.process !== place.process { try await open(at: place) }
    guard !isCancelled else { throw .cancelled }
    if !call.waitsForFinger { beforeStorageCall?() }
    defer { runningCall = nil }
    do {
      return try await place.process.run(call, on: place.found, events: events) { runningCall = (place.process, $0) }
    } catch {
      // A poor scan ends as cancelled too, but the sensor has then given its result.
      if case .cancelled = error, !isCancelled { throw error }
      mayBeArmed = mayBeArmed || call.waitsForFinger
      throw error
    }
  }

  private func open(at place: Place) async throws(ReaderError) {
    do { _ = try await place.process.run(.open, on: place.found, events: { _ in }, started: { _ in }) } catch {
      if case .failed = error { replaceProcessIfUSB() }
      throw error
    }
    openPlace = place
    mayBeArmed = false
  }

  /// After a failed open or close, libfprint keeps the USB handle, and every later open in that process would fail.
  private func replaceProcessIfUSB() { if info.usb != nil { supervisor.restartWhenIdle() } }

  /// Waits while the process is being replaced.
  private func livePlace() async throws(ReaderError) -> Place {
    // Loop, because the new process can end before this call has resumed.
    while !isCancelled, let ended = place?.process, ended.hasEnded {
      supervisor.startNow()
      await supervisor.changed.wait { isCancelled || place?.process !== ended }
    }
    guard !isCancelled else { throw .cancelled }
    guard let place else { throw .failed(Refusal(.noReader)) }
    return place
  }
}
