import WhorlCore
import WhorlSystem
import WhorlWire

/// One operation on a user's secrets, and its rule.
@Daemon final class SecretJob: Job {
  private let operation: SecretOperation
  private let secrets: Secrets
  /// The secret whose access rule guards the operation, as it was at the latest decision.
  private var guarding: StoredItem?
  /// The git command for which one of git's credentials is being read.
  private var gitCommand: Int?

  init(_ operation: SecretOperation, _ secrets: Secrets) {
    self.operation = operation
    self.secrets = secrets
  }

  var label: Label {
    // The name that the client gave may lack the variant.
    func shown(_ name: ItemName) -> String { (guarding?.info.name ?? name).text }
    switch operation {
    case .list, .describe, .listDeleted: return .unlogged("list secrets")
    case .read(let name):
      var label = Label("release secret", of: shown(name), shownAs: .readSecret)
      label.isLogged = guarding.map { $0.info.rule != .unrestricted } ?? false
      if gitCommand != nil { label.reuseSeconds = ProofReuse.secondsInCommand }
      return label
    case .store(let info, _, _): return Label("store secret", of: shown(info.name), shownAs: .changeSecret)
    case .update(let name, _, _): return Label("change secret", of: shown(name), shownAs: .changeSecret)
    case .delete(let name): return Label("delete secret", of: name.text)
    case .deleteIfEqual(let name, _): return Label("delete secret if equal", of: name.text)
    case .restore(let name, _): return Label("restore secret", of: shown(name), shownAs: .restoreSecret)
    case .purgeDeleted(let name): return Label("erase deleted secrets", of: name?.text)
    case .export: return Label("export secrets", shownAs: .exportSecrets)
    case .import: return Label("import secrets")
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    if let guarding, guarding.info.rule.fingers != .none { needs.allowScan() }
    needs.callerLocation = gitCommand != nil
    switch operation {
    case .list, .describe, .read, .delete, .deleteIfEqual, .listDeleted, .restore: break
    case .store, .update, .import: needs.prints = .all
    case .purgeDeleted: needs.clientExpectsQuestions = true
    case .export(_, let withFinger):
      needs.clientExpectsQuestions = true
      if withFinger { needs.allowScan() }
    }
    return needs
  }

  func needsOpenVault(of user: String) -> Bool {
    switch operation {
    case .store, .import: true
    case .list, .describe, .read, .update, .delete, .deleteIfEqual, .export: !secrets.vault.secrets.isEmpty(for: user)
    case .listDeleted, .restore, .purgeDeleted: !secrets.vault.deletedSecrets.isEmpty(for: user)
    }
  }

  func lookUp(for caller: Caller, isRecheck: Bool) async throws(Refusal) {
    guarding = try await secrets.secrets.item(whoseRuleGuards: operation, of: caller.user)
    guard case .read = operation, guarding?.info.name.service == ItemName.gitService, !isRecheck else { return }
    gitCommand = await secrets.gitCommands.number(behind: caller)
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    switch operation {
    // None of these shows a value, so none takes a proof. A deleted secret can be restored.
    case .list, .describe, .delete, .deleteIfEqual, .listDeleted: return policy.noProof
    case .read(let name), .restore(let name, _): return try accessRule(of: name, under: policy)
    case .store(let info, _, _):
      try policy.requireUserCanSatisfy(info.rule)
      // Storing needs a proof only if it would change the rule of an existing guarded secret.
      return guarding == nil ? policy.noProof : try accessRule(of: info.name, under: policy)
    case .update(let name, let info, _):
      try policy.requireUserCanSatisfy(info.rule)
      return try accessRule(of: name, under: policy)
    case .purgeDeleted: return policy.facts.hasPassword ? policy.typedPassword : policy.noProof
    case .export(_, let withFinger):
      return try policy.proof(of: [withFinger ? [.finger, .passcode] : .passcode], reuse: .onConnection)
    case .import(let items, _):
      for item in items { try policy.requireUserCanSatisfy(item.info.rule) }
      return policy.noProof
    }
  }

  private func accessRule(of name: ItemName, under policy: Policy) throws(Refusal) -> Requirement {
    guard !policy.facts.vaultIsClosed else { throw .vaultClosed }
    guard let secret = guarding?.info else { throw Refusal(.itemNotFound, name.text) }
    guard !secret.isLost else { throw Refusal(.tpmCleared, name.text) }
    guard secret.state != .damaged else { throw Refusal(.itemDamaged, name.text) }
    guard !secret.alternatives.isEmpty else { throw Refusal(.itemVoided, name.text) }
    guard secret.rule != .unrestricted else { return policy.noProof }
    let reuse = gitCommand.map { ProofReuse.inCommand($0, secret: secret.name.identity) } ?? .onConnection
    return try policy.proof(of: secret.alternatives, reuse: reuse)
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    try await secrets.perform(operation, checkedAgainst: guarding, under: grant)
  }
}
