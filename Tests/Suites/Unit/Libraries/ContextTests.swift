import LocalAuthentication
import Synchronization
import Testing
import Whorl
import WhorlTesting

func waitUntil(_ condition: () -> Bool) async throws {
  for _ in 0..<10_000 where !condition() { try await Task.sleep(for: .milliseconds(2)) }
  try #require(condition())
}

extension SimulatedReader {
  /// Returns a reader with a long wait limit, for tests that leave a prompt open while they await. Other tests may hold
  /// every thread for longer than the usual limit.
  static func patient() -> SimulatedReader {
    let reader = SimulatedReader()
    reader.waitLimit = .seconds(120)
    return reader
  }
}

struct ContextTests {
  private let reader = SimulatedReader.patient()
  private let finger = LAPolicy.deviceOwnerAuthenticationWithBiometrics

  private func context() -> LAContext { reader.run { LAContext() } }

  /// Evaluates a policy, and returns the error's code, or nil if it succeeds.
  private func failure(_ context: LAContext? = nil, _ policy: LAPolicy? = nil, reason: String = "Test") async -> LAError
    .Code?
  {
    do {
      #expect(try await (context ?? self.context()).evaluatePolicy(policy ?? finger, localizedReason: reason))
      return nil
    } catch {
      #expect(error is LAError && !error.localizedDescription.isEmpty)
      return (error as? LAError)?.code
    }
  }

  private final class Replies: Sendable {
    let codes = Mutex<[LAError.Code?]>([])
    var all: [LAError.Code?] { codes.withLock { $0 } }
  }

  private func start(_ context: LAContext) -> Replies {
    let replies = Replies()
    context.evaluatePolicy(finger, localizedReason: "Test") { _, error in
      replies.codes.withLock { $0.append((error as? LAError)?.code) }
    }
    return replies
  }

  @Test func `each row of the outcome table has its error`() async throws {
    let scripts: [([SimulatedReader.Response], LAError.Code?)] = [
      ([.poorScan, .miss, .match], nil), ([.cancel], .userCancel), ([.fallback], .userFallback),
      ([.readerError], .biometryNotAvailable),
      ([.miss, .miss, .miss], .authenticationFailed), ([.miss, .miss], .biometryLockout),
    ]
    for (responses, code) in scripts {
      for response in responses { reader.expect(response) }
      #expect(await failure() == code)
    }
    reader.isEnrolled = false
    #expect(await failure() == .biometryNotEnrolled)
    reader.isPluggedIn = false
    #expect(await failure() == .biometryNotAvailable)
    #expect(
      await failure(SimulatedReader(password: nil).run { LAContext() }, .deviceOwnerAuthentication) == .passcodeNotSet)
    #expect(await failure(nil, .deviceOwnerAuthenticationWithCompanion) == .companionNotAvailable)
    #expect(await failure(reason: " \n") == .invalidContext)
  }

  @Test func `a newer evaluation ends the older with systemCancel, and a cancelled task ends with appCancel`()
    async throws
  {
    let context = context()
    let older = start(context)
    try await waitUntil { reader.isWaitingForFinger }
    let newer = start(context)
    try await waitUntil { older.all == [.systemCancel] }
    context.invalidate()
    try await waitUntil { newer.all == [.appCancel] && !reader.isWaitingForFinger }
    #expect(await failure(context) == .invalidContext)

    let task = Task { await failure() }
    try await waitUntil { reader.isWaitingForFinger }
    task.cancel()
    #expect(await task.value == .appCancel)
  }

  @Test func `releasing a context cancels, unless it was a local variable that ended with the call`() async throws {
    var held: LAContext? = context()
    let replies = start(try #require(held))
    try await Task.sleep(for: .milliseconds(150))
    held = nil
    try await waitUntil { replies.all == [.appCancel] && !reader.isWaitingForFinger }

    let local = start(context())
    reader.expect(.match)
    try await waitUntil { local.all == [nil] }
  }

  @Test func `the reply comes exactly once, whatever races`() async throws {
    var all: [Replies] = []
    for round in 0..<40 {
      let reader = SimulatedReader()
      let context = reader.run { LAContext() }
      reader.expect(round % 2 == 0 ? .match : .cancel)
      all.append(start(context))
      usleep(UInt32(round * 100))
      context.invalidate()
      try await waitUntil { all.allSatisfy { !$0.all.isEmpty } }
      withExtendedLifetime(reader) {}
    }
    #expect(all.allSatisfy { $0.all.count == 1 })
  }

  @Test func `the biometry type and the domain state follow the preflight and the fingers`() {
    let context = context()
    #expect(context.biometryType == .none && context.evaluatedPolicyDomainState == nil)
    var states: Set<Data?> = []
    for change in [
      {}, reader.addFinger,
      {
        reader.isEnrolled = false
        reader.isEnrolled = true
      },
    ] {
      change()
      #expect(context.canEvaluatePolicy(finger, error: nil) && context.biometryType == .touchID)
      #expect(context.evaluatedPolicyDomainState == context.domainState.biometry.stateHash)
      states.insert(context.evaluatedPolicyDomainState)
    }
    #expect(states.count == 3 && !states.contains(nil))

    reader.isEnrolled = false
    var error: NSError?
    #expect(!context.canEvaluatePolicy(finger, error: &error) && context.biometryType == .touchID)
    #expect(error?.domain == LAErrorDomain && error?.code == -7 && (error as? LAError)?.code == .touchIDNotEnrolled)
    #expect(context.canEvaluatePolicy(.deviceOwnerAuthentication, error: &error) && error == nil)
    #expect(
      !context.setCredential(Data(), type: .applicationPassword) && !context.isCredentialSet(.applicationPassword))
  }

  @Test func `the password works with no reader, and lifts a lockout`() async {
    reader.lockOut()
    #expect(await failure() == .biometryLockout)
    reader.expect(.type("wrong"), .type("password"), .match)
    #expect(await failure(nil, .deviceOwnerAuthentication) == nil)
    #expect(await failure() == nil)
    reader.isPluggedIn = false
    reader.expect(.type("password"), .type("a"), .type("b"), .type("c"))
    #expect(await failure(nil, .deviceOwnerAuthentication) == nil)
    #expect(await failure(nil, .deviceOwnerAuthentication) == .authenticationFailed)
  }

  @Test(arguments: [true, false]) func `a context passes what it has proven, until a lockout or a screen lock`(
    byLockout: Bool
  ) async {
    let typed = context()
    let context = context()
    reader.expect(.match, .type("password"))
    #expect(await failure(context) == nil)
    #expect(await failure(typed, .deviceOwnerAuthentication) == nil)
    context.interactionNotAllowed = true
    typed.interactionNotAllowed = true
    #expect(await failure(context, .deviceOwnerAuthentication) == nil && reader.prompts.count == 2)
    #expect(await failure(typed) == .notInteractive)
    if byLockout { reader.lockOut() } else { reader.lockScreen() }
    #expect(await failure(context, .deviceOwnerAuthentication) == .notInteractive)
  }

  @Test func `reuse counts only a finger that unlocked the screen, for 300 seconds at most`() async {
    func reusing(_ seconds: Double) async -> LAError.Code? {
      let context = context()
      context.touchIDAuthenticationAllowableReuseDuration = seconds
      context.interactionNotAllowed = true
      return await failure(context)
    }
    reader.expect(.match)
    #expect(await failure() == nil)
    #expect(await reusing(60) == .notInteractive)
    #expect(reader.unlockScreenWithFinger())
    for (seconds, code) in [(0, .notInteractive), (.nan, .notInteractive), (60, nil)] as [(Double, LAError.Code?)] {
      #expect(await reusing(seconds) == code)
    }
    reader.advanceClock(by: .seconds(301))
    #expect(await reusing(.infinity) == .notInteractive)
    reader.unlockScreenWithFinger()
    reader.lockScreen()
    #expect(await reusing(60) == .notInteractive)
  }

  @Test func `the titles and the reason reach the prompt as one short line of plain text`() async throws {
    let context = context()
    context.localizedFallbackTitle = ""
    context.localizedCancelTitle = ""
    reader.expect(.cancel, .cancel)
    _ = await failure(context, reason: "a\u{1B}[2J\nb" + String(repeating: "c", count: 1 << 20))
    context.localizedFallbackTitle = "Use PIN"
    context.localizedCancelTitle = "Not\nnow"
    _ = await failure(context)
    #expect(
      reader.prompts.map(\.fallbackTitle) == [nil, "Use PIN"]
        && reader.prompts.map(\.cancelTitle) == ["Cancel", "Not now"])
    #expect(reader.prompts[0].reason.hasPrefix("a\u{FFFD}[2J bc") && reader.prompts[0].reason.count == 301)
  }
}
