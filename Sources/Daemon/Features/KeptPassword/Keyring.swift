import WhorlCore
import WhorlSystem
import WhorlWire

/// Releases a kept password to a login, which opens the keyring with it.
@Daemon struct Keyring: KeptPasswordHooks {
  let keptPasswords: KeptPasswords
  let keeper: VaultKeeper
  let journal: Journal
  let isStateEncrypted: @Daemon () async -> Bool

  /// A login goes on without its keyring rather than wait longer for the TPM.
  private static let patience = Duration.seconds(8)

  func isEnabled(for user: String) -> Bool { keptPasswords.isEnabled(for: user) }
  func needsRenewal(for user: String) async -> Bool { await keptPasswords.needsRenewal(for: user) }
  func renewSoon(from answers: [SecretBytes], of user: String) { keptPasswords.renewSoon(from: answers, of: user) }
  func loadSoon(of user: String) { Loop.spawn { _ = try? await keptPasswords.state(of: user) } }

  func release(under grant: borrowing Grant, in exchange: Exchange) async {
    guard grant.releasesLoginPassword, let password = await password(releasedBy: grant.finger, in: exchange) else {
      return
    }
    exchange.send(.loginPassword(password))
    if let account = grant.account { keeper.openInBackground(with: [password], of: account, typedFor: exchange) }
    journal.verdict("release login password", in: exchange, nil)
  }

  private func password(releasedBy finger: Finger?, in exchange: Exchange) async -> SecretBytes? {
    let matched = exchange.facts.latest.usableFingers.filter { $0.finger == finger }.compactMap(\.print)
    var result: Result<SecretBytes?, Refusal>?
    Loop.spawn {
      do throws(Refusal) {
        result = .success(try await keptPasswords.password(of: exchange.caller.user, releasedBy: matched))
      } catch {
        journal.note(.warning, "a kept password was not released: \(error.message)", topic: "keyring")
        result = .failure(error)
      }
      exchange.changed.signal()
    }
    await exchange.changed.wait(atMost: Self.patience) { result != nil }
    return try? result?.get()
  }
}
