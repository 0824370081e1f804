import WhorlCore
import WhorlFeatures
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// A reader with no libfprint behind it. A finger is a name, and matches the print that holds that name.
@Daemon package final class MemoryReader: Reader {
  package var info = ReaderInfo(id: "memory/0", name: "Simulated reader")
  package private(set) var isOpen = false
  package private(set) var scansStarted = 0
  /// When false, the reader never reports that a finger has lifted, like most real sensors.
  package var reportsLift = true
  /// When true, the reader acts like a driver whose process has stalled: its silence proves nothing.
  package var isStalled = false
  package var onListening: @Daemon () -> Void = {}
  /// What an enrolment reports, all at once, and the error with which it then ends.
  package var enrolment: (events: [ReaderEvent], failure: Refusal?) = ([], nil)
  private var operation: (prints: [Print], events: @Daemon (ReaderEvent) -> Void)?
  private var ending: Result<Void, ReaderError>?
  private let ended = Condition()

  package init() {}

  package var isListening: Bool { operation != nil && ending == nil }

  package func print(named name: String) -> Print {
    Print(bytes: Array(name.utf8), readerID: info.id, identity: Array(name.utf8), isOnSensor: false)
  }

  package func putFingerDown() { if isListening { operation?.events(.fingerDown) } }

  /// Does nothing unless the reader is listening.
  package func touch(_ touch: SimulatedTouch) {
    guard isListening, let (prints, events) = operation else { return }
    ending = .success(())
    switch touch {
    case .finger(let print): events(prints.firstIndex(where: print.isSame).map(ReaderEvent.matched) ?? .missed(nil))
    case .newFinger: events(.missed(nil))
    case .poorScan: events(.hint(.centreFinger))
    case .readerError: ending = .failure(.failed(Refusal(.readerError, "simulated")))
    }
    if reportsLift { events(.fingerLifted) }
    ended.signal()
  }

  /// Ends the scan with an error. Does nothing unless the reader is listening.
  package func fail(with refusal: Refusal) {
    guard isListening else { return }
    ending = .failure(.failed(refusal))
    ended.signal()
  }

  package func scan(against prints: [Print], identifying: Bool, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  {
    operation = (prints, events)
    ending = nil
    scansStarted = scansStarted + 1
    defer { operation = nil }
    events(.listening)
    Loop.post(onListening)
    await ended.wait { ending != nil }
    try ending?.get()
  }

  package func cancel() {
    ending = ending ?? .failure(.cancelled)
    ended.signal()
  }

  package func catchUp(within limit: Duration) -> Bool { !isStalled }

  package func open() { isOpen = true }
  package func close() { isOpen = false }

  package func enroll(_ finger: Finger, of user: String, events: @escaping @Daemon (ReaderEvent) -> Void)
    throws(ReaderError) -> Print
  {
    for event in enrolment.events { events(event) }
    if let failure = enrolment.failure { throw .failed(failure) }
    return print(named: randomBytes(8).hexadecimal)
  }

  package func storedPrints() -> [Print] { [] }
  package func delete(_ print: Print) {}
  package func clearStorage() {}
}
