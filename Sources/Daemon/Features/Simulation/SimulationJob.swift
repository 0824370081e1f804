import WhorlCore
import WhorlSystem
import WhorlWire

/// One action of `whorl sim`, and its rule.
@Daemon final class SimulationJob: Job {
  private let action: SimulatorAction
  private let finger: Finger?
  private let simulation: Simulation

  init(_ action: SimulatorAction, finger: Finger?, _ simulation: Simulation) {
    self.action = action
    self.finger = finger
    self.simulation = simulation
  }

  var label: Label {
    var label = Label("simulate", shownAs: .enroll)
    label.isLogged = false
    return label
  }

  var needs: Needs {
    Needs(
      callers: .any, usesStoredData: false, reader: action == .enrol ? .enrolment : .none,
      prints: action == .unenrol ? .init(of: finger) : .none)
  }

  func requirement(under policy: Policy) throws(Refusal) -> Requirement {
    guard simulation.simulator != nil else { throw Refusal(.noSimulator) }
    // Only the daemon's own user may simulate touches, because a simulated touch can open any account.
    let caller = policy.caller
    let ownsDaemon = caller.peer.uid != 0 && caller.peer.uid == simulation.core.adapters.processes.daemonUID
    guard caller.isRoot || ownsDaemon else { throw Refusal(.notPermitted) }
    if action == .enrol || action == .unenrol { try policy.requireOwnData() }
    return policy.enrolment(after: policy.noProof)
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    try await simulation.perform(action, finger: finger, under: grant, in: exchange)
    return .done
  }
}
