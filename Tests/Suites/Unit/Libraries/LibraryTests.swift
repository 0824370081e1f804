import Observation
import Synchronization
import Testing
import Whorl
import WhorlTesting

struct LibraryTests {
  private let reader = SimulatedReader.patient()
  private var authenticator: Authenticator { reader.run { Authenticator() } }

  private func failure(_ level: AssuranceLevel) async -> AuthenticationError? {
    do { try await authenticator.authenticate(level: level) } catch { return error }
    return nil
  }

  @Test func `each call asks anew, and each error says what to do`() async throws {
    reader.expect(.match, .cancel, .miss, .miss, .miss)
    #expect(await failure(.finger) == nil)
    #expect(await failure(.finger)?.isSilent == true)
    let failed = await failure(.finger)
    #expect(
      failed?.code == .failed && failed?.recovery == .enterPassword && failed?.isSilent == false
        && reader.prompts.count == 3)
    #expect(await authenticator.availability().buttonLabel == "Unlock with fingerprint")

    reader.isEnrolled = false
    let availability = await authenticator.availability()
    #expect(availability.buttonLabel == "Unlock with password" && availability.iconName == "dialog-password-symbolic")
    #expect(availability.canAuthenticate && availability.fingerError?.recovery == .enrol)
    reader.expect(.type("password"))
    try await authenticator.authenticateWithPasscode()
  }

  @Test func `the higher levels take both factors`() async {
    reader.expect(.match, .cancel, .match, .type("password"))
    #expect(await failure(.fingerAndPasscode)?.code == .userCancel)
    #expect(await failure(.fingerAndPasscode) == nil)
    #expect(await failure(.fingerAndCode)?.recovery == .setUpCodes)
    reader.setUpCodes(code: "123456")
    reader.expect(.match, .type("654321"), .type("123456"))
    #expect(await failure(.fingerAndCode) == nil)
  }

  @Test(.timeLimit(.minutes(1))) func `a code takes a fresh finger, even within the reuse duration`() async throws {
    reader.setUpCodes(code: "123456")
    #expect(reader.unlockScreenWithFinger())
    var reusing = authenticator
    reusing.reuseDuration = .seconds(60)
    reader.expect(.match, .type("123456"))
    try await reusing.authenticate(level: .fingerAndCode)
  }

  @Test func `scan events end normally only on success`() async throws {
    reader.expect(.poorScan, .miss, .match)
    var setbacks: [String] = []
    for try await event in authenticator.scanEvents() {
      if case .ready = event {} else { setbacks.append(event.message) }
    }
    #expect(setbacks == ["Centre your finger on the reader.", "No match. Tries left: 2."])

    let task = Task { for try await _ in authenticator.scanEvents() {} }
    try await waitUntil { reader.isWaitingForFinger }
    task.cancel()
    await #expect(throws: AuthenticationError.self) { try await task.value }
    try await waitUntil { !reader.isWaitingForFinger }
  }

  @Test func `a program's own prompt takes the system's place`() async throws {
    final class Prompt: AuthenticationPrompt {
      let responder = Mutex<PromptResponder?>(nil)
      let endings = Mutex<[Bool]>([])

      func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
        self.responder.withLock { $0 = responder }
        return request.reason != "Refuse"
      }

      func show(_ event: ScanEvent) {}
      func ask(_ question: PromptQuestion) {
        responder.withLock { $0 }?.answer(question.problem == nil ? "wrong" : "password")
      }
      func end(succeeded: Bool) { endings.withLock { $0.append(succeeded) } }
    }
    let prompt = Prompt()
    let authenticator = reader.run { Authenticator(prompt: prompt) }
    try await authenticator.authenticate()
    let error = await #expect(throws: AuthenticationError.self) {
      try await authenticator.authenticate(reason: "Refuse")
    }
    #expect(error?.code == .notInteractive && reader.prompts.count == 1 && prompt.endings.withLock { $0 } == [true])
  }

  private func unlocked(timeAway: Duration) async throws -> AppLock {
    let lock = AppLock(timeAway: timeAway, authenticator: authenticator)
    #expect(lock.isLocked)
    reader.expect(.match)
    try await lock.unlock()
    #expect(!lock.isLocked)
    return lock
  }

  @Test func `the app lock closes after the time away, and at once at zero`() async throws {
    let patient = try await unlocked(timeAway: .seconds(60))
    patient.didEnterBackground()
    patient.willEnterForeground()
    let brief = try await unlocked(timeAway: .milliseconds(20))
    let strict = try await unlocked(timeAway: .zero)
    strict.didEnterBackground()
    #expect(strict.isLocked)
    brief.didEnterBackground()
    try await waitUntil { brief.isLocked }
    #expect(!patient.isLocked)
  }

  @Test func `the app lock closes with the screen, tells its observers, and stays shut after a failure`() async throws {
    let lock = try await unlocked(timeAway: .seconds(60))
    var changes = lock.changes.makeAsyncIterator()
    await confirmation { observed in
      withObservationTracking {
        _ = lock.isLocked
      } onChange: {
        observed()
      }
      reader.lockScreen()
      #expect([await changes.next(), await changes.next()] == [false, true])
    }
    reader.expect(.cancel)
    await #expect(throws: AuthenticationError.self) { try await lock.unlock() }
    #expect(lock.isLocked)
  }

  enum Locking: CaseIterable { case byHand, byTimeAway, withScreen }

  @Test(arguments: Locking.allCases) func `locking the app ends what its context has proven`(how: Locking) async throws
  {
    var remembering = authenticator
    remembering.context = AuthenticationContext()
    let lock = AppLock(timeAway: .milliseconds(20), authenticator: remembering)
    reader.expect(.match, .cancel, .match)
    try await lock.unlock()
    try await remembering.authenticate()
    #expect(reader.prompts.count == 1)

    switch how {
    case .byHand: lock.lock()
    case .byTimeAway: lock.didEnterBackground()
    case .withScreen: reader.lockScreen()
    }
    try await waitUntil { lock.isLocked }
    lock.willEnterForeground()
    await #expect(throws: AuthenticationError.self) { try await lock.unlock() }
    #expect(lock.isLocked)
    try await lock.unlock()
    #expect(reader.prompts.count == 3)
  }

  @Test func `a screen unlock from before the app locked is not reused`() async throws {
    var reusing = authenticator
    reusing.reuseDuration = .seconds(300)
    let lock = AppLock(authenticator: reusing)
    #expect(reader.unlockScreenWithFinger())
    try await lock.unlock()
    #expect(reader.prompts.isEmpty)

    lock.lock()
    reader.expect(.cancel)
    await #expect(throws: AuthenticationError.self) { try await lock.unlock() }
    #expect(lock.isLocked)
  }

  @Test func `opt-in asks each program once`() async throws {
    let notes = FingerprintOptIn(programID: "notes", authenticator: authenticator)
    let mail = FingerprintOptIn(programID: "../mail", authenticator: authenticator)
    reader.isEnrolled = false
    #expect(try await notes.askIfUndecided() == .undecided)
    reader.isEnrolled = true
    reader.expect(.match, .cancel)
    for _ in 0..<2 {
      #expect([try await notes.askIfUndecided(), try await mail.askIfUndecided()] == [.accepted, .declined])
    }
    #expect(reader.prompts.count == 2)
  }

  @Test func `the typed keychain keeps to each rule`() async throws {
    let keychain = Keychain(service: "notes", authenticator: authenticator)
    func code(_ work: () async throws -> Void) async -> KeychainError.Code? {
      await #expect(throws: KeychainError.self) { try await work() }?.code
    }
    try await keychain.set([1, 2], for: "key", access: .biometryCurrentSet)
    try await keychain.set([3], for: "both", access: .biometryAndPasscode)
    reader.expect(.match, .cancel, .match, .cancel, .match, .type("password"))
    #expect(try await keychain.value(for: "key") == [1, 2])
    #expect(await code { try await keychain.setAccess(.unrestricted, for: "key") } == .authentication(.userCancel))
    #expect(await code { _ = try await keychain.value(for: "both") } == .authentication(.userCancel))
    try await keychain.setAccess(.unrestricted, for: "both")

    reader.addFinger()
    #expect(await code { _ = try await keychain.value(for: "key") } == .void)
    #expect(try await keychain.items().map(\.isVoid) == [false, true])
    #expect(try await keychain.value(for: "both") == [3])
    try await keychain.remove("key")
    #expect(await code { try await keychain.remove("key") } == .notFound)
    #expect(await code { try await keychain.set(repeatElement(0, count: 65537), for: "big") } == .limitExceeded)
    #expect(await code { try await keychain.set([0], for: "a\0b") } == .invalidName)
  }
}
