import Foundation
import Testing
import Whorl
import WhorlCrypto
import WhorlTesting

struct SigningKeyTests {
  private let reader = SimulatedReader()
  private let keys: SigningKeys

  init() { keys = reader.run { SigningKeys(authenticator: Authenticator(context: AuthenticationContext())) } }

  /// True if signing would need a prompt. Interaction is switched off, so such a signature fails instead.
  private func prompts(_ key: SigningKey) async -> Bool {
    var silent = reader.run { Authenticator() }
    silent.allowsInteraction = false
    return await (try? SigningKeys(authenticator: silent).sign([1], with: key)) == nil
  }

  private func code(of call: () async throws -> Any) async -> KeychainError.Code? {
    do { _ = try await call() } catch { return (error as? KeychainError)?.code }
    return nil
  }

  @Test func `each signature takes its own proof, even with a context, and openssl accepts it`() async throws {
    let key = try await keys.create("release")
    let openssl = OpenSSL()
    reader.expect(.match, .type("password"), .cancel)
    for message in [Data(), Data("version 2".utf8)] {
      let signature = Data(try await keys.sign(message, with: key))
      #expect(try openssl.verifies(signature, of: message, key: Data(key.publicKey)))
      #expect(try !openssl.verifies(signature, of: message + [0], key: Data(key.publicKey)))
    }
    #expect(await code { try await keys.sign([], with: key) } == .authentication(.userCancel))
    #expect(reader.prompts.count == 3 && reader.prompts[0].headline.hasSuffix("sign with the key “release”:"))
  }

  @Test func `a reuse time serves one key, is not prolonged by use, and ends at a screen lock or a lockout`()
    async throws
  {
    let key = try await keys.create("git", reuse: .seconds(300))
    let other = try await keys.create("other", reuse: .seconds(300))
    let endings = [{ reader.advanceClock(by: .seconds(101)) }, reader.lockScreen, reader.lockOut]
    for end in endings {
      reader.expect(.match)
      _ = try await keys.sign([1], with: key)
      reader.advanceClock(by: .seconds(200))
      #expect(await [prompts(key), prompts(other)] == [false, true])
      end()
      #expect(await prompts(key))
    }
  }

  @Test func `a key is never replaced, has a rule, and goes only with the password`() async throws {
    let key = try await keys.create("only", access: .biometryCurrentSet)
    #expect(await code { try await keys.create("only") } == .invalidName)
    #expect(await code { try await keys.create("open", access: .unrestricted) } == .invalidName)
    #expect(await code { try await keys.create("long", reuse: .seconds(601)) } == .invalidName)
    #expect(try await keys.all() == [key])
    reader.addFinger()
    #expect(await code { try await keys.sign([1], with: key) } == .void)

    reader.expect(.cancel, .type("password"))
    #expect(await code { try await keys.delete("only") } == .authentication(.userCancel))
    try await keys.delete("only")
    #expect(await code { try await keys.key(named: "only") } == .notFound)
    _ = try await keys.create("only")
    #expect(await code { try await keys.sign([1], with: key) } == .notFound)
  }

  @Test func `a signature's numbers keep their sign and lose their leading zeros`() {
    let signature = Signature(raw: repeatElement(0, count: 31) + [0x80] + repeatElement(0, count: 30) + [0x7F, 0])
    #expect(signature.der == [0x30, 8, 2, 2, 0, 0x80, 2, 2, 0x7F, 0])
    #expect(signature.ssh.suffix(16) == [0, 0, 0, 12, 0, 0, 0, 2, 0, 0x80, 0, 0, 0, 2, 0x7F, 0])
  }
}
