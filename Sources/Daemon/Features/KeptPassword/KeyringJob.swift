import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations of `whorl keyring`, and their rules.
@Daemon final class KeyringJob: Job {
  enum Operation {
    case describe
    case enable(allowingUnencryptedDisk: Bool)
    case disable
  }

  private let operation: Operation
  private let keyring: Keyring
  private var hasPasswordHash = false
  private var isStateEncrypted = false

  init(_ operation: Operation, _ keyring: Keyring) {
    self.operation = operation
    self.keyring = keyring
  }

  var label: Label {
    switch operation {
    case .describe: .unlogged("describe keyring")
    case .enable: Label("keep login password")
    case .disable: Label("erase login password")
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    guard case .enable = operation else { return needs }
    needs.prints = .all
    needs.typedPassword = true
    return needs
  }

  func lookUp(for caller: Caller, isRecheck: Bool) async {
    guard case .enable = operation, !isRecheck else { return }
    hasPasswordHash = await keyring.keptPasswords.canBind(to: caller.user)
    isStateEncrypted = await keyring.isStateEncrypted()
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    switch operation {
    case .describe, .disable: return policy.noProof
    case .enable(let allowingUnencryptedDisk):
      try policy.requireAccountPassword()
      guard hasPasswordHash else { throw Refusal(.hashUnreadable) }
      if let obstacle = policy.facts.printsObstacle { throw obstacle }
      guard isStateEncrypted || allowingUnencryptedDisk else { throw Refusal(.diskNotEncrypted) }
      return policy.typedPassword
    }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    switch operation {
    case .describe: return .keyring(try await keyring.keptPasswords.state(of: user))
    case .enable: try await keyring.keptPasswords.enable(with: exchange.acceptedAnswers, for: user)
    case .disable: try await keyring.keptPasswords.erase(of: user)
    }
    return .done
  }
}
