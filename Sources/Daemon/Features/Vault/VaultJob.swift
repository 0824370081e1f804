import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on a vault as a whole, and their rules.
@Daemon final class VaultJob: Job {
  enum Operation {
    case describe, open, reset, recover, setPassphrase
    /// A host's PAM stack has changed the login password.
    case followPassword(old: SecretBytes, new: SecretBytes)
  }

  private let operation: Operation
  private let commands: VaultCommands

  init(_ operation: Operation, _ commands: VaultCommands) {
    self.operation = operation
    self.commands = commands
  }

  var label: Label {
    switch operation {
    case .describe: .unlogged("describe vault")
    case .open: Label("open vault")
    case .reset: Label("reset vault")
    case .recover: Label("recover vault")
    case .setPassphrase: Label("set vault passphrase")
    case .followPassword: Label("carry vault over")
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    switch operation {
    case .describe: break
    case .open, .setPassphrase:
      needs.typedPassword = true
      needs.clientExpectsQuestions = true
    case .reset: needs.typedPassword = true
    case .recover: needs.clientExpectsQuestions = true
    case .followPassword: needs = Needs(callers: .rootProcesses, usesStoredData: true)
    }
    return needs
  }

  func needsOpenVault(of user: String) -> Bool {
    switch operation {
    case .describe, .reset, .followPassword: return false
    case .open, .recover: return true
    case .setPassphrase:
      let state = commands.keeper.vault.state(of: user)
      return state.stamp != nil || state.condition == .damaged
    }
  }

  func requirement(under policy: Policy) -> Requirement {
    switch operation {
    case .describe: policy.noProof
    // The vault's own password or passphrase is the proof for these.
    case .open, .recover, .followPassword: policy.noProof
    case .reset, .setPassphrase: policy.facts.hasPassword ? policy.typedPassword : policy.noProof
    }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    guard let account = grant.account else { throw Refusal(.unknownUser, grant.caller.user) }
    switch operation {
    case .describe: return .vault(await commands.report(on: account, in: exchange))
    // `Authorizer` has already opened the vault, if it was closed.
    case .open: try await commands.opener.followChangedPassword(of: account, in: exchange)
    case .reset: try await commands.reset(for: account, in: exchange)
    case .recover: return .count(try await commands.recover(for: account, in: exchange))
    case .setPassphrase: try await commands.setPassphrase(for: account, in: exchange)
    case .followPassword(let old, let new): try await commands.keeper.changePassword(from: old, to: new, of: account)
    }
    return .done
  }
}
