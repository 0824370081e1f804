import LocalAuthentication
import Testing
import Whorl
import WhorlTesting

struct SimulatedReaderTests {
  private let reader = SimulatedReader()

  private func failure(_ level: AssuranceLevel) async -> AuthenticationError? {
    do { try await reader.run { Authenticator() }.authenticate(reason: "Open", level: level) } catch { return error }
    return nil
  }

  @Test(arguments: [AssuranceLevel.finger, .passcode, .fingerOrPasscode])
  func `a request with no response left fails after the limit, and says why`(level: AssuranceLevel) async {
    reader.waitLimit = .milliseconds(50)
    #expect(await failure(level)?.message.contains("no response is left") == true && reader.failures.count == 1)
  }

  @Test func `so does one that its next response does not fit`() async {
    reader.waitLimit = .milliseconds(50)
    reader.expect(.match)
    #expect(await failure(.passcode)?.message.contains(".match, does not fit") == true)
  }

  @Test func `a button that the prompt hides cannot be pressed`() async {
    reader.expect(.fallback, .fallback)
    #expect(await failure(.finger)?.code == .userFallback && reader.failures.isEmpty)
    #expect(await failure(.passcode)?.message.contains("no fallback button") == true && reader.failures.count == 1)
  }

  @Test func `the clock moves an app lock too`() async throws {
    let lock = reader.run { AppLock(timeAway: .seconds(3600)) }
    reader.expect(.match)
    try await lock.unlock()
    lock.didEnterBackground()
    reader.advanceClock(by: .seconds(1800))
    #expect(!lock.isLocked)
    reader.advanceClock(by: .seconds(1800))
    #expect(lock.isLocked)
  }

  @Test func `every error has a sentence, also when its type is not known`() async throws {
    reader.isEnrolled = false
    let missing = await #expect(throws: KeychainError.self) {
      try await reader.run { Keychain(service: "a") }.remove("b")
    }
    let errors: [(any Error)?] = [await failure(.finger), missing]
    #expect(
      errors.map { $0?.localizedDescription } == [
        "No finger is enrolled. Run: whorl enroll", "There is no secret named “a/b”.",
      ])
    for code in (-15 ... -1).compactMap(LAError.Code.init) + [.notInteractive] {
      let sentence = (LAError(code) as any Error).localizedDescription
      #expect(sentence.hasSuffix(".") || sentence.contains("Run: "))
      #expect(!sentence.contains("could not be completed"), "\(code)")
    }
  }
}
