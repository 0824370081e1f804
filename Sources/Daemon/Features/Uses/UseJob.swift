import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations of `whorl use`, and their rules.
@Daemon final class UseJob: Job {
  enum Operation {
    case list
    case set(Use, isOn: Bool)
  }

  private let operation: Operation
  private let uses: Uses
  private var changesSomething = false

  init(_ operation: Operation, _ uses: Uses) {
    self.operation = operation
    self.uses = uses
  }

  var label: Label {
    guard case .set(let use, let isOn) = operation, changesSomething else { return .unlogged("list uses") }
    return Label(isOn ? "allow finger for" : "switch off finger for", of: use.name)
  }

  var needs: Needs { .programWithOwnData }

  func lookUp(for caller: Caller, isRecheck: Bool) {
    if case .set(let use, let isOn) = operation { changesSomething = uses.isOn(use, for: caller.user) != isOn }
  }

  func requirement(under policy: Policy) -> Requirement {
    if case .set(_, isOn: true) = operation, changesSomething { policy.passwordOrRoot } else { policy.noProof }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let user = grant.caller.user
    if case .set(let use, let isOn) = operation, changesSomething { try await uses.set(use, isOn: isOn, for: user) }
    return .uses(uses.reports(for: user))
  }
}
