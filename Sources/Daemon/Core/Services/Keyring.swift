import WhorlSystem
import WhorlWire

/// `whorl keyring`, and the release of a kept password to a login.
@Daemon struct Keyring {
  let keptPasswords: KeptPasswords
  let keeper: VaultKeeper
  let journal: Journal

  /// A login goes on without its keyring rather than wait longer for the TPM.
  private static let patience = Duration.seconds(8)

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let exchange = grant.exchange
    let user = exchange.caller.user
    switch exchange.operation {
    case .describeKeyring: return .keyring(try await keptPasswords.state(of: user))
    case .enableKeyring: try await keptPasswords.enable(with: exchange.acceptedAnswers, for: user)
    case .disableKeyring: try await keptPasswords.erase(of: user)
    case .authenticate where grant.releasesLoginPassword:
      let finger = grant.finger
      if let password = await password(releasedBy: finger, in: exchange) {
        exchange.send(.loginPassword(password))
        if let account = exchange.facts.latest.account {
          keeper.openInBackground(with: [password], of: account, typedFor: exchange)
        }
        journal.verdict("release login password", in: exchange, nil)
      }
      return .authenticated(finger)
    default: throw .wrongService
    }
    return .done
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
