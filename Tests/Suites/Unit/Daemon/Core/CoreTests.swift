import Rig
import Testing
import WhorlCSystem
import WhorlCore
import WhorlReaderProtocol
import WhorlSystem
import WhorlTesting
import WhorlWire

/// The whole core, over a reader and a disk in memory.
@Daemon struct CoreTests: CoreSuite {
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
      let request = RunningRequest(Request(.authenticate(.finger)), from: client, at: daemon)
      try await wait { request.isInvited || request.result != nil }
      #expect(request.cause == cause)
      request.cancel()
    }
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
    let request = RunningRequest(Request(.authenticate(Challenge([.passcode]))), from: client, at: daemon)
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
