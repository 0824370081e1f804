import Testing
import WhorlCore
import WhorlReaderProtocol
import WhorlSystem
import WhorlTesting
import WhorlWire

/// One press of a finger gives one result, whichever request comes next.
@Daemon struct OnePressTests: CoreSuite {
  /// A sensor that never reports a lift, and reads a finger that is still down at the start of each scan.
  @Daemon private final class RestingFinger {
    var isRight: Bool?
    private let announces: Bool
    private(set) var reads = 0
    private let daemon: MemoryDaemon

    init(on daemon: MemoryDaemon, announces: Bool = true) {
      self.daemon = daemon
      self.announces = announces
      daemon.reader.reportsLift = false
      daemon.reader.onListening = { self.read() }
    }

    func press(right: Bool) {
      isRight = right
      read()
    }

    private func read() {
      guard let isRight, daemon.reader.isListening else { return }
      reads += 1
      if announces { daemon.reader.putFingerDown() }
      daemon.touch(matching: isRight)
    }
  }

  @Test(arguments: [true, false]) func `a held finger is one miss, and no touch before its lift is a match`(
    announces: Bool
  ) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon, announces: announces)
    let request = try await scan(daemon)
    try await wait { request.isInvited }
    finger.press(right: false)
    try await wait { finger.reads >= 4 }
    finger.isRight = true
    try await wait { finger.reads >= 7 }
    #expect(request.misses == 1 && request.result == nil && daemon.store.lockout(of: MemoryMachine.user).misses == 1)

    finger.isRight = nil
    try await wait { request.isInvited }
    finger.press(right: true)
    #expect(try await succeeds(request))
  }

  @Test func `the silence of a stalled driver is not taken for a lifted finger`() async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon)
    let request = try await scan(daemon)
    try await wait { request.isInvited }
    daemon.reader.isStalled = true
    daemon.reader.onListening = {}
    finger.press(right: false)
    try await wait { request.misses == 1 && daemon.reader.isListening }
    await pause(for: quickTiming.settle * 5)

    // The driver wakes up, and reports the finger that has been there all along.
    daemon.reader.isStalled = false
    finger.press(right: false)
    try await wait { request.isInvited }
    #expect(finger.reads == 2 && request.misses == 1)
    request.cancel()
  }

  @Test(arguments: [true, false]) func `the press that matched approves no later request`(isWatched: Bool) async throws
  {
    let daemon = daemon(quickTiming)
    daemon.reader.info.scanLimits.survivesCancel = isWatched
    let finger = RestingFinger(on: daemon)
    let first = try await scan(daemon)
    try await wait { first.isInvited }
    finger.press(right: true)
    try await wait { isWatched ? finger.reads >= 3 : !daemon.reader.isOpen }
    let second = try await scan(daemon)
    let reads = finger.reads
    try await wait { finger.reads >= reads + 3 }
    #expect(first.hasSucceeded && second.result == nil && !second.isInvited)
    second.cancel()

    // A finger that is down before the request counts only if the reader has seen the previous finger lift.
    finger.isRight = nil
    try await wait { !daemon.reader.isOpen }
    finger.isRight = true
    let third = try await scan(daemon)
    let readsBefore = finger.reads
    try await wait { third.result != nil || finger.reads >= readsBefore + 3 }
    #expect(third.hasSucceeded == isWatched)
    finger.isRight = nil
    third.cancel()
  }

  @Test func `a reader that has come back as a new device still has the same finger on it`() async throws {
    let daemon = daemon(quickTiming)
    daemon.reader.info.scanLimits.survivesCancel = false
    let finger = RestingFinger(on: daemon)
    let first = try await scan(daemon)
    try await wait { first.isInvited }
    finger.press(right: true)
    try await wait { first.hasSucceeded && !daemon.reader.isOpen }

    let successor = MemoryReader()
    successor.reportsLift = false
    successor.onListening = { successor.touch(.finger(of: successor.print(named: Finger.leftThumb.name))) }
    daemon.core.readers.setReaders([successor])
    let second = try await scan(daemon, waits: true)
    try await wait { successor.scansStarted > 2 || second.result != nil }
    #expect(second.result == nil)
    second.cancel()
  }

  @Test func `a touch that the lift check drops is followed by a request to touch again`() async throws {
    let daemon = daemon()
    let login = try await scan(daemon, waits: true)
    try await wait { login.isInvited }
    let sudo = try await scan(daemon, service: "sudo")
    try await wait { sudo.isInvited }
    daemon.touch(matching: true)
    #expect(try await succeeds(sudo))
    // Touch again while the resumed scan is still making sure that the finger that opened sudo has lifted.
    try await wait { daemon.reader.isListening }
    daemon.touch(matching: true)
    try await wait { login.hints == [.tryAgain] && login.isInvited }
    daemon.touch(matching: true)
    #expect(try await succeeds(login))
  }

  /// The ways in which drivers end an enrolment while its last finger is still down.
  nonisolated static let lastTouches: [(events: [ReaderEvent], failure: Cause?)] = [
    ([.fingerDown, .stagePassed(stages)], nil), ([.stagePassed(stages)], nil), ([.fingerDown], nil), ([], nil),
    ([.fingerDown], .duplicateFinger), ([], .duplicateFinger), ([.fingerDown], .sensorFull),
    ([.fingerDown], .readerError),
  ]

  private nonisolated static let stages = 5

  private func startEnrolment(at daemon: MemoryDaemon, events: [ReaderEvent], failure: Cause?) async throws
    -> RunningRequest
  {
    daemon.reader.info.enrolStages = Self.stages
    daemon.reader.enrolment = (events, failure.map { Refusal($0) })
    let request = RunningRequest(Request(.enroll(.rightLittle)), from: try await client(of: daemon), at: daemon)
    request.onQuestion = { $0.receive(answer: SecretBytes("right".utf8)) }
    return request
  }

  private func enrol(at daemon: MemoryDaemon, events: [ReaderEvent], failure: Cause?) async throws {
    let request = try await startEnrolment(at: daemon, events: events, failure: failure)
    try await wait { request.result != nil }
    try #require(request.cause == failure)
  }

  /// Expects that the resting finger does not approve `request`, and that a new press does.
  private func expectNewPress(of finger: RestingFinger, toApprove request: RunningRequest) async throws {
    let reads = finger.reads
    try await wait { finger.reads >= reads + 3 || request.result != nil }
    try #require(request.result == nil)
    finger.isRight = nil
    try await wait { request.isInvited }
    finger.press(right: true)
    #expect(try await succeeds(request))
  }

  @Test(arguments: lastTouches) func `the last touch of an enrolment approves no later request`(
    events: [ReaderEvent], failure: Cause?
  ) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon, announces: false)
    finger.isRight = true
    try await enrol(at: daemon, events: events, failure: failure)
    try await expectNewPress(of: finger, toApprove: scan(daemon))
  }

  @Test(arguments: lastTouches) func `the last touch of an enrolment approves no request that it had displaced`(
    events: [ReaderEvent], failure: Cause?
  ) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon, announces: false)
    let displaced = try await scan(daemon, service: "sudo", waits: true)
    try await wait { displaced.isInvited }
    finger.isRight = true
    try await enrol(at: daemon, events: events, failure: failure)
    try await expectNewPress(of: finger, toApprove: displaced)
  }

  @Test func `after an enrolment whose driver has reported the lift, the next touch counts at once`() async throws {
    let daemon = daemon(quickTiming)
    try await enrol(at: daemon, events: [.fingerDown, .fingerLifted, .stagePassed(Self.stages)], failure: nil)
    RestingFinger(on: daemon).isRight = true
    #expect(try await succeeds(scan(daemon)))
  }

  @Test func `a sensor that is full before any touch delays no request`() async throws {
    let daemon = daemon(quickTiming)
    try await enrol(at: daemon, events: [], failure: .sensorFull)
    RestingFinger(on: daemon).isRight = true
    #expect(try await succeeds(scan(daemon)))
  }

  @Test(arguments: lastTouches) func `the last touch of an enrolment is no part of the next one`(
    events: [ReaderEvent], failure: Cause?
  ) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon, announces: false)
    finger.isRight = true
    try await enrol(at: daemon, events: events, failure: failure)
    let next = try await startEnrolment(at: daemon, events: [], failure: nil)
    try await wait { finger.reads >= 3 || next.result != nil }
    try #require(next.result == nil && next.hints == [.liftFinger])
    finger.isRight = nil
    #expect(try await succeeds(next))
  }

  @Test(arguments: [true, false]) func `a reader that cannot scan for the lift still enrols a second finger`(
    survivesCancel: Bool
  ) async throws {
    let daemon = daemon(quickTiming)
    daemon.reader.info.scanLimits.survivesCancel = survivesCancel
    daemon.reader.onListening = { daemon.reader.fail(with: Refusal(.readerProtocol)) }
    for _ in 1...2 { try await enrol(at: daemon, events: [], failure: nil) }
    #expect(daemon.reader.scansStarted == (survivesCancel ? 1 : 0))
  }

  @Test(arguments: [Cause.printLost, .readerProtocol])
  func `a touch that ends in an error approves no later request`(cause: Cause) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon)
    let first = try await scan(daemon)
    try await wait { first.isInvited }
    finger.isRight = true
    daemon.reader.putFingerDown()
    daemon.reader.fail(with: Refusal(cause))
    try await wait { first.cause == cause }
    try await expectNewPress(of: finger, toApprove: scan(daemon))
  }
}
