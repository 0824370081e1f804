import Testing
import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlTesting
import WhorlWire

/// A suite that runs requests through the whole core, over a reader and a disk in memory.
@Daemon protocol CoreSuite {}

extension CoreSuite {
  var quickTiming: Timing {
    var timing = Timing()
    timing.lift = .milliseconds(30)
    timing.settle = .milliseconds(60)
    return timing
  }

  func client(of daemon: MemoryDaemon, service: String = "") async throws -> Client {
    var origin = Origin()
    origin.service = service
    return try await daemon.core.callers.identify(
      onSocket: Peer(pid: 1, uid: geteuid()), hold: .noPID, invoker: geteuid(), from: origin)
  }

  func scan(_ daemon: MemoryDaemon, service: String = "swaylock", waits: Bool = false) async throws -> RunningRequest {
    var options = ScanOptions()
    options.waits = waits
    let client = try await client(of: daemon, service: service)
    return RunningRequest(Request(.authenticate(.finger), scan: options), from: client, at: daemon)
  }

  /// Authenticates with `password`, and returns true if it was accepted.
  @discardableResult func type(_ password: String, as client: Client, at daemon: MemoryDaemon) async throws
    -> Bool
  {
    let request = RunningRequest(Request(.authenticate(Challenge([.passcode]))), from: client, at: daemon)
    request.onQuestion = { $0.receive(answer: SecretBytes(password.utf8)) }
    return try await succeeds(request)
  }

  func hasProvenPassword(_ client: Client, at daemon: MemoryDaemon) async throws -> Bool {
    let challenge = Challenge([.passcode], acceptsEarlierProofs: true)
    return try await succeeds(
      RunningRequest(Request(.authenticate(challenge), prompt: .none), from: client, at: daemon))
  }

  func succeeds(_ request: RunningRequest) async throws -> Bool {
    try await wait { request.result != nil }
    return request.hasSucceeded
  }

  func wait(_ condition: @Daemon () -> Bool) async throws {
    for _ in 0..<20_000 where !condition() { await pause(for: .milliseconds(1)) }
    try #require(condition())
  }

  func daemon(_ timing: Timing = Timing(), log: @escaping @Daemon (LogEntry) -> Void = { _ in }) -> MemoryDaemon {
    let daemon = MemoryDaemon(machine: MemoryMachine(password: "right"), store: MemoryStore(), timing: timing, log: log)
    daemon.addFinger()
    return daemon
  }
}

/// One request, as a door would run it.
@Daemon final class RunningRequest {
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
