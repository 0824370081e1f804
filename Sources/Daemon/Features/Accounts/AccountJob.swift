import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations of `whorl account`. Only root may ask for them.
@Daemon final class AccountJob: Job {
  enum Operation {
    case list(after: String)
    case move(from: String, to: String)
    case delete(String)
  }

  private let operation: Operation
  private let accounts: StoredAccounts
  private let history: History

  init(_ operation: Operation, _ accounts: StoredAccounts, _ history: History) {
    self.operation = operation
    self.accounts = accounts
    self.history = history
  }

  var label: Label {
    switch operation {
    case .list: .unlogged("list accounts")
    case .move(let old, let new): Label("move account", of: old + " to " + new)
    case .delete(let name): Label("delete account", of: name)
    }
  }

  var needs: Needs { Needs(callers: .root, usesStoredData: false) }

  func requirement(under policy: Policy) -> Requirement { policy.noProof }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    // A later write would bring the file back under the old name.
    await history.write()
    return try await accounts.perform(operation, under: grant)
  }
}
