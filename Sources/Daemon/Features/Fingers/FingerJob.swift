import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on a user's fingers, and their rules.
@Daemon final class FingerJob: Job {
  enum Operation {
    case list
    case enroll(Finger)
    /// Nil deletes every finger.
    case delete(Finger?)
  }

  private let operation: Operation
  private let fingers: Fingers

  init(_ operation: Operation, _ fingers: Fingers) {
    self.operation = operation
    self.fingers = fingers
  }

  var label: Label {
    switch operation {
    case .list: .unlogged("list fingers")
    case .enroll(let finger): Label("enroll " + finger.name, shownAs: .enroll)
    case .delete(let finger): Label("delete " + (finger?.name ?? "all fingers"))
    }
  }

  var needs: Needs {
    var needs = Needs(callers: .any, usesStoredData: true)
    needs.polkitActions = [.enroll]
    switch operation {
    case .list:
      needs.prints = .all
      needs.polkitActions = [.verify]
    case .enroll: needs.reader = .enrolment
    case .delete(let finger): needs.prints = .init(of: finger)
    }
    return needs
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    switch operation {
    case .list: return policy.noProof
    case .enroll:
      if !policy.caller.isRoot { try policy.requireAccountPassword() }
      return policy.enrolment(after: policy.changeOfFingers)
    case .delete(let finger):
      if let finger, try policy.facts.fingers.get().isEmpty { throw Refusal(.fingerNotEnrolled, finger.name) }
      return policy.changeOfFingers
    }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    switch operation {
    case .list: return .fingers(exchange.facts.latest.usableFingers.map(\.finger))
    case .enroll(let finger):
      try await fingers.announceLosses(in: exchange)
      try await fingers.enroll(finger, under: grant, in: exchange)
      return .done
    case .delete:
      // Damaged prints are among these, so that they can be deleted.
      let files = try exchange.facts.latest.fingers.get()
      // fprintd reports a deletion of nothing as an error, and the CLI does not.
      if files.isEmpty, grant.caller.door == .bus { throw Refusal(.noPrints) }
      if !files.isEmpty { try await fingers.announceLosses(in: exchange) }
      return .deleted(leftOnSensor: try await fingers.sensors.delete(files, under: grant))
    }
  }
}
