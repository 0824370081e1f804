import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on signing keys, and their rules.
@Daemon final class KeyJob: Job {
  enum Operation {
    case list(after: String, onlyThisProgram: Bool, askingTPM: Bool)
    case create(KeyInfo)
    case use(KeyRequest)
    case delete(String)
  }

  private let operation: Operation
  private let keys: Keys
  /// The key that the operation is about, as it was at the latest decision.
  private var key: StoredKey?
  private var preload: KeyPreload?

  init(_ operation: Operation, _ keys: Keys) {
    self.operation = operation
    self.keys = keys
  }

  var label: Label {
    switch operation {
    case .list: return .unlogged("list keys")
    case .create(let info): return Label("create key", of: info.name)
    case .delete(let name): return Label("delete key", of: name, shownAs: .deleteKey)
    case .use(let request):
      var label =
        request.isSignature
        ? Label("sign with key", of: request.name, shownAs: .sign)
        : Label("agree with key", of: request.name, shownAs: .agree)
      label.claim = request.claim.printable(limit: 480)
      if request.allowsReuse { label.reuseSeconds = key?.info.reuseSeconds ?? 0 }
      return label
    }
  }

  var needs: Needs {
    var needs = Needs.programWithOwnData
    switch operation {
    case .list, .delete: break
    case .create: needs.prints = .all
    case .use:
      if let key, key.info.rule.fingers != .none { needs.allowScan() }
      needs.callerLocation = key?.info.reuseSeconds ?? 0 > 0
    }
    return needs
  }

  func needsOpenVault(of user: String) -> Bool {
    switch operation {
    case .list, .delete: false
    case .create(let info): info.scope != .process
    case .use: key.map { $0.info.scope != .process } ?? false
    }
  }

  func lookUp(for caller: Caller, isRecheck: Bool) async throws(Refusal) {
    let earlier = key
    switch operation {
    case .list, .create: return
    case .use(let request): key = try await keys.keys.key(named: request.name, of: caller.user)
    case .delete(let name): key = try await keys.keys.key(named: name, of: caller.user)
    }
    // The user was asked about the key that had this name then, and not about one that has replaced it.
    if let earlier, let key, earlier.info.publicKey != key.info.publicKey { throw Refusal(.superseded) }
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    switch operation {
    case .list: return policy.noProof
    case .create(let info):
      try info.check()
      try policy.requireUserCanSatisfy(info.rule)
      guard info.scope == .user || policy.caller.program.hasPrefix("/") else {
        throw Refusal(.badRequest, tr("the program's executable cannot be read"))
      }
      return policy.noProof
    case .use(let request): return try requirement(toUseKeyFor: request, under: policy)
    case .delete(let name):
      guard let key = key?.info else { throw Refusal(.keyNotFound, name) }
      // A stored key cannot be made again, so not even root deletes one without the password.
      return key.scope == .process && key.program == policy.caller.executable ? policy.noProof : policy.typedPassword
    }
  }

  private func requirement(toUseKeyFor request: KeyRequest, under policy: Policy) throws(Refusal) -> Requirement {
    guard let key = key?.info, key.publicKey == request.publicKey || key.state == .damaged,
      key.scope == .user || key.program == policy.caller.executable
    else { throw Refusal(.keyNotFound, request.name) }
    guard key.state != .damaged else { throw Refusal(.keyDamaged, key.name) }
    guard !key.alternatives.isEmpty else { throw Refusal(.keyVoided, key.name) }
    guard request.isSignature || key.scope != .user else { throw Refusal(.badRequest, tr("that key only signs")) }

    // A program's own key reuses the proofs of its connection, as a key does with Apple's `LAContext`.
    guard key.scope == .user else { return try policy.proof(of: key.alternatives, reuse: .onConnection) }
    let reuse = request.allowsReuse ? ProofReuse.withKey(key.publicKey, seconds: key.reuseSeconds) : .none
    return try policy.proof(of: key.alternatives, reuse: reuse)
  }

  func prepare(in exchange: Exchange) {
    guard case .use = operation, let key else { return }
    preload = keys.loader.preload(keys.source(of: key, user: exchange.caller.user), for: exchange)
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let caller = grant.caller
    switch operation {
    case .list(let cursor, let onlyThisProgram, let askingTPM):
      let program = onlyThisProgram ? caller.executable : nil
      return try await keys.list(after: cursor, madeBy: program, askingTPM: askingTPM, of: caller.user)
    case .create(let info): return .keys([try await keys.create(info, for: caller)], next: nil)
    case .use(let request):
      guard let key else { throw Refusal(.keyNotFound, request.name) }
      let source = keys.source(of: key, user: caller.user)
      return .keyResult(
        try await keys.loader.use(source, for: request.use, preloaded: preload.take(), under: grant, in: exchange))
    case .delete(let name):
      guard let key else { throw Refusal(.keyNotFound, name) }
      try await keys.delete(key.info, of: caller.user)
      return .done
    }
  }
}
