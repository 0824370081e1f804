import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on one-time codes, and their rules.
@Daemon final class CodeJob: Job {
  enum Operation {
    case checkSetUp, setUp, remove
  }

  private let operation: Operation
  private let codes: OneTimeCodes

  init(_ operation: Operation, _ codes: OneTimeCodes) {
    self.operation = operation
    self.codes = codes
  }

  var label: Label {
    switch operation {
    case .checkSetUp: .unlogged("check codes")
    case .setUp: Label("set up codes")
    case .remove: Label("remove codes")
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    needs.clientExpectsQuestions = operation != .checkSetUp
    return needs
  }

  func needsOpenVault(of user: String) -> Bool {
    operation == .setUp || (operation == .remove && codes.store.hasRecord(of: user))
  }

  func requirement(under policy: Policy) -> Requirement {
    operation == .checkSetUp ? policy.noProof : policy.passwordOrRoot
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    switch operation {
    case .checkSetUp: if !codes.store.hasRecord(of: user) { throw Refusal(.codeNotSetUp) }
    case .setUp: try await codes.setUp(for: grant.caller, in: exchange)
    case .remove: if codes.store.hasRecord(of: user) { try await codes.replaceRecord(of: user, with: nil) }
    }
    return .done
  }
}
