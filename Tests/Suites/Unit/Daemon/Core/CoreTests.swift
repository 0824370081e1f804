import Rig
import Testing
import WhorlCSystem
import WhorlCore
import WhorlReaderProtocol
import WhorlSystem
import WhorlTesting
import WhorlWire

/// The whole core, over a reader and a disk in memory.
@Daemon struct CoreTests {
  /// One request, as a door would run it.
  @Daemon private final class Running {
    var result: Result<Reply, Refusal>?
    var isInvited = false
    var misses = 0
    var hints: [Hint] = []
    var onQuestion: (Exchange) -> Void = { _ in }
    private var exchange: Exchange?

    init(_ request: Request, from client: Client, at daemon: MemoryDaemon) {
      let exchange = daemon.core.requests.makeExchange(for: request, from: client) { [self] event in
        if case .progress(.miss) = event { misses += 1 }
        if case .progress(.hint(let hint)) = event { hints.append(hint) }
        if case .question = event, let exchange = self.exchange { onQuestion(exchange) }
        isInvited = if case .progress(.ready) = event { true } else { false }
      }
      self.exchange = exchange
      Loop.spawn {
        result = await daemon.core.requests.run(exchange)
        isInvited = false
      }
    }

    func cancel() { exchange?.cancel(.appCancel) }

    var hasSucceeded: Bool { if case .success? = result { true } else { false } }
    var cause: Cause? { if case .failure(let refusal)? = result { refusal.cause } else { nil } }
  }

  private func client(of daemon: MemoryDaemon, service: String = "") async throws -> Client {
    var origin = Origin()
    origin.service = service
    return try await daemon.core.callers.identify(
      onSocket: Peer(pid: 1, uid: geteuid()), hold: .noPID, invoker: geteuid(), from: origin)
  }

  private func scan(_ daemon: MemoryDaemon, service: String = "swaylock", waits: Bool = false) async throws -> Running {
    var options = ScanOptions()
    options.waits = waits
    let client = try await client(of: daemon, service: service)
    return Running(Request(.authenticate(.finger), scan: options), from: client, at: daemon)
  }

  /// Authenticates with `password`, and returns true if it was accepted.
  @discardableResult private func type(_ password: String, as client: Client, at daemon: MemoryDaemon) async throws
    -> Bool
  {
    let request = Running(Request(.authenticate(Challenge([.passcode]))), from: client, at: daemon)
    request.onQuestion = { $0.receive(answer: SecretBytes(password.utf8)) }
    return try await succeeds(request)
  }

  private func hasProvenPassword(_ client: Client, at daemon: MemoryDaemon) async throws -> Bool {
    let challenge = Challenge([.passcode], acceptsEarlierProofs: true)
    return try await succeeds(Running(Request(.authenticate(challenge), prompt: .none), from: client, at: daemon))
  }

  private func succeeds(_ request: Running) async throws -> Bool {
    try await wait { request.result != nil }
    return request.hasSucceeded
  }

  private func wait(_ condition: @Daemon () -> Bool) async throws {
    for _ in 0..<20_000 where !condition() { await pause(for: .milliseconds(1)) }
    try #require(condition())
  }

  private func daemon(_ timing: Timing = Timing(), log: @escaping @Daemon (LogEntry) -> Void = { _ in }) -> MemoryDaemon
  {
    let daemon = MemoryDaemon(machine: MemoryMachine(password: "right"), store: MemoryStore(), timing: timing, log: log)
    daemon.addFinger()
    return daemon
  }

  @Test(arguments: 0..<rounds(12, long: 600))
  func
    `over any history of touches, cancels, passwords, restarts and clock jumps, the count and the verdicts keep the rules`(
      seed: Int
    ) async throws
  {
    var random = Seeded(seed)
    var daemon = daemon()
    var misses = 0
    for step in 0..<40 {
      switch random.below(10) {
      case 0:
        daemon = MemoryDaemon(machine: daemon.machine, store: daemon.store)
        daemon.machine.boot = "boot \(step)"
      case 1: daemon.machine.clockOffset += .seconds(random.below(200_000) - 100_000)
      case 2:
        daemon = MemoryDaemon(machine: daemon.machine, store: daemon.store)
        let password = random.pick(["right", "wrong", ""])
        #expect(try await type(password, as: client(of: daemon), at: daemon) == (password == "right"))
        if password == "right" { misses = 0 }
      default:
        let request = try await scan(daemon)
        try await wait { request.isInvited || request.result != nil }
        #expect((request.cause == .tooManyMisses) == (misses >= 5), "step \(step)")
        guard request.isInvited else { break }
        let touch = random.pick(["match", "miss", "miss", "poor", "none"])
        let cancelsFirst = random.below(3) == 0
        if touch != "none" { daemon.reader.putFingerDown() }
        if cancelsFirst { request.cancel() }
        if touch == "poor" {
          daemon.reader.touch(.poorScan)
        } else if touch != "none" {
          daemon.touch(matching: touch == "match")
        }
        if touch != "match" { request.cancel() }
        let hasMatched = try await succeeds(request)
        #expect(hasMatched == (touch == "match" && !cancelsFirst), "step \(step)")
        misses = hasMatched ? 0 : misses + (touch == "miss" ? 1 : 0)
        try await wait { !daemon.reader.isOpen }
      }
      #expect(daemon.store.lockout(of: MemoryMachine.user).misses == misses, "step \(step)")
    }
  }

  /// A sensor that never reports a lift, and reads a finger that is still down at the start of each scan.
  @Daemon private final class RestingFinger {
    var isRight: Bool?
    var announces = true
    private(set) var reads = 0
    private let daemon: MemoryDaemon

    init(on daemon: MemoryDaemon) {
      self.daemon = daemon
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

  private var quickTiming: Timing {
    var timing = Timing()
    timing.lift = .milliseconds(30)
    timing.settle = .milliseconds(60)
    return timing
  }

  @Test(arguments: [true, false]) func `a held finger is one miss, and no touch before its lift is a match`(
    announces: Bool
  ) async throws {
    let daemon = daemon(quickTiming)
    let finger = RestingFinger(on: daemon)
    finger.announces = announces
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

  @Test func `a reader that is slow to open stays open after a match, but not after an error`() async throws {
    var timing = quickTiming
    timing.linger = .seconds(600)
    let daemon = daemon(timing)
    daemon.reader.info.usb = USBAttachment(port: "1", kind: .fixed, plugging: 1)
    let first = try await scan(daemon)
    try await wait { first.isInvited }
    daemon.touch(matching: true)
    try await wait { first.hasSucceeded }
    await pause(for: .milliseconds(50))
    #expect(daemon.reader.isOpen)

    let second = try await scan(daemon)
    try await wait { second.isInvited }
    daemon.reader.touch(.readerError)
    try await wait { !daemon.reader.isOpen }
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

  @Test func `a locker that waits twice at once has its other scan ended by the match`() async throws {
    let daemon = daemon()
    let displaced = try await scan(daemon, waits: true)
    try await wait { displaced.isInvited }
    let newer = try await scan(daemon, waits: true)
    try await wait { newer.isInvited }
    daemon.touch(matching: true)
    #expect(try await succeeds(newer))
    #expect(try await !succeeds(displaced) && displaced.cause == .screenOpened)
  }

  @Test func `a driver's longest wait is made of several scans`() async throws {
    let daemon = daemon()
    daemon.reader.info.scanLimits.longestScan = .milliseconds(60)
    let request = try await scan(daemon, waits: true)
    try await wait { daemon.reader.scansStarted > 3 && daemon.reader.isListening }
    daemon.touch(matching: true)
    #expect(try await succeeds(request))
  }

  @Test func `a root caller on the bus whose invoker cannot be told is not taken for root`() async throws {
    let daemon = daemon()
    for (invoker, cause) in [(0, nil), (nil, .otherInvoker)] as [(UInt32?, Cause?)] {
      daemon.machine.realUID = invoker
      let client = try await daemon.core.callers.identify(
        onBus: Peer(pid: 2, uid: 0), hold: .noPID, as: MemoryMachine.user, polkit: AllowingPolkit())
      let request = Running(Request(.authenticate(.finger)), from: client, at: daemon)
      try await wait { request.isInvited || request.result != nil }
      #expect(request.cause == cause)
      request.cancel()
    }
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

  @Test func `a forgotten sudo gives the reader up, and a locker does not`() async throws {
    var timing = Timing()
    timing.unattended = .milliseconds(50)
    timing.settle = .zero
    let daemon = daemon(timing)
    let locker = try await scan(daemon, waits: true)
    let sudo = try await scan(daemon, service: "sudo", waits: true)
    try await wait { sudo.cause == .readerGivenUp && locker.isInvited }
    daemon.touch(matching: true)
    #expect(try await succeeds(locker))
  }

  @Test func `a finger that is deleted during its scan approves nothing`() async throws {
    let daemon = daemon()
    daemon.addFinger()
    let request = try await scan(daemon)
    let file = try #require(daemon.fingers.first)
    try await wait { request.isInvited }
    daemon.reader.putFingerDown()
    daemon.store.remove(file)
    daemon.core.prints.noteChange(of: file.user)
    daemon.reader.touch(.finger(of: try #require(file.print)))
    try await wait { daemon.reader.isListening }
    #expect(request.result == nil)
    daemon.touch(matching: true)
    #expect(try await succeeds(request))
  }

  @Test func `a match at a count of zero needs no write`() async throws {
    let daemon = daemon()
    let request = try await scan(daemon)
    try await wait { request.isInvited }
    daemon.store.isFull = true
    daemon.touch(matching: true)
    try await wait { request.result != nil }
    let next = try await scan(daemon)
    try await wait { next.isInvited }
    daemon.touch(matching: false)
    #expect(try await !succeeds(next) && request.hasSucceeded && next.cause == .storageFailure && next.misses == 0)
  }

  @Test func `a client that keeps calling spins neither a failing reader nor the log`() async throws {
    var lines = 0
    let daemon = daemon { _ in lines += 1 }
    daemon.reader.onListening = { daemon.reader.touch(.readerError) }
    for _ in 0..<300 {
      let request = try await scan(daemon)
      try await wait { request.cause == .readerError }
    }
    #expect(daemon.reader.scansStarted < 12 && lines < 25)
  }

  @Test func `a warm reader listens in pulses, and still takes a touch`() async throws {
    var heat = Heat()
    heat.advance(by: .seconds(500), listening: true)
    #expect(heat.listeningTime(attended: true, pulse: .short) == ScanLimits.Pulse.short.listen)
    let daemon = daemon()
    daemon.reader.info.heatsUp = true
    daemon.core.readers.all.first?.heat = heat
    let request = try await scan(daemon, waits: true)
    try await wait { daemon.reader.scansStarted > 1 && daemon.reader.isListening }
    daemon.touch(matching: true)
    #expect(try await succeeds(request))
  }

  @Test(arguments: [true, false]) func `a password that falls due by age ends every proof, for good`(looks: Bool)
    async throws
  {
    let daemon = daemon()
    daemon.core.configuration.settings.passwordEvery = .interval(.seconds(100))
    let first = try await client(of: daemon)
    try await type("right", as: first, at: daemon)
    #expect(try await hasProvenPassword(first, at: daemon))
    daemon.machine.clockOffset += .seconds(101)
    if looks { #expect(try await !hasProvenPassword(first, at: daemon)) }
    try await type("right", as: client(of: daemon), at: daemon)
    #expect(try await !hasProvenPassword(first, at: daemon))
  }

  @Test func `a proof serves its own connection only, and for ten minutes`() async throws {
    let daemon = daemon()
    let owner = try await client(of: daemon)
    try await type("right", as: owner, at: daemon)
    daemon.machine.clockOffset += .seconds(500)
    #expect(try await hasProvenPassword(owner, at: daemon))
    #expect(try await !hasProvenPassword(client(of: daemon), at: daemon))
    daemon.machine.clockOffset += .seconds(100)
    #expect(try await !hasProvenPassword(owner, at: daemon))
  }

  @Test func `a request that is cancelled before its scan leaves nothing behind`() async throws {
    let daemon = daemon()
    weak var released: Exchange?
    do {
      let exchange = daemon.core.requests.makeExchange(
        for: Request(.authenticate(.finger)), from: try await client(of: daemon)
      ) { _ in }
      released = exchange
      exchange.cancel(.appCancel)
      _ = await daemon.core.requests.run(exchange)
    }
    try await wait { released == nil }
  }

  @Test func `a match approves nothing once the account's password has been locked`() async throws {
    let daemon = daemon()
    let request = try await scan(daemon)
    try await wait { request.isInvited }
    daemon.machine.password = nil
    daemon.touch(matching: true)
    #expect(try await !succeeds(request) && request.cause == .passcodeNotSet)
  }

  @Test func `a password that is given up while it waits its turn proves nothing`() async throws {
    let daemon = daemon()
    let client = try await client(of: daemon)
    for _ in 0..<3 { try await type("guess", as: client, at: daemon) }
    let request = Running(Request(.authenticate(Challenge([.passcode]))), from: client, at: daemon)
    var timer: Loop.Timer?
    request.onQuestion = { exchange in
      exchange.receive(answer: SecretBytes("right".utf8))
      timer = Loop.Timer(after: .milliseconds(1)) { exchange.cancel(.appCancel) }
    }
    #expect(try await !succeeds(request) && timer != nil)
    #expect(try await !hasProvenPassword(client, at: daemon))
  }

  @Test func `one user's lookups take turns, and hold up nobody else's`() async {
    let limiter = Limiter(atOnce: 4, patience: .milliseconds(10))
    for _ in 0..<4 { #expect(await limiter.enter("alice")) }
    #expect([await limiter.enter("bob"), await limiter.enter("alice")] == [true, false])
    limiter.leave("alice")
    #expect(await limiter.enter("alice"))
  }

  @Test func `guesses at the password are spaced out, and the right one still gets its turn`() async throws {
    let daemon = daemon()
    let client = try await client(of: daemon)
    for _ in 0..<2 { try await type("guess", as: client, at: daemon) }
    let beforeThirdGuess = daemon.machine.timeAwake
    try await type("guess", as: client, at: daemon)
    #expect(try await type("right", as: client, at: daemon))
    #expect(daemon.machine.timeAwake - beforeThirdGuess > .milliseconds(990))
  }
}

private struct AllowingPolkit: PolkitAuthority {
  func allows(_ action: PolkitAction) -> Bool { true }
}
