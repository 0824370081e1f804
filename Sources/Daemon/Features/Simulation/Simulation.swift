import WhorlCore
import WhorlSystem
import WhorlWire

/// `whorl sim`: plays the user at a simulated reader. Each touch goes through the reader, as a real one does.
@Daemon struct Simulation {
  /// Nil unless the daemon was started with `--simulator`.
  let simulator: (any ReaderSimulator)?
  let fingers: Fingers
  let core: CoreParts

  private var readers: ReaderManager { core.readers }

  private static let patience = Duration.seconds(5)

  func perform(_ action: SimulatorAction, finger: Finger?, under grant: borrowing Grant, in exchange: Exchange)
    async throws(Refusal)
  {
    guard let simulator else { throw Refusal(.noSimulator) }
    await readers.waitForFirstSearch()
    switch action {
    case .plug, .unplug:
      await simulator.setPlugged(action == .plug)
      await readers.changed.wait(atMost: Self.patience) { readers.all.isEmpty == (action == .unplug) }
    case .enrol:
      touchAtEachStage(of: exchange, on: simulator)
      try await fingers.enroll(finger ?? .rightIndex, under: grant, in: exchange)
    case .unenrol: _ = try await fingers.sensors.delete(exchange.facts.latest.fingers.get(), under: grant)
    case .match, .miss, .poorScan, .error: try await play(action, finger: finger, on: simulator)
    }
  }

  private func touchAtEachStage(of enrolment: Exchange, on simulator: any ReaderSimulator) {
    let name = randomBytes(8).hexadecimal
    enrolment.send = { event in
      switch event {
      case .progress(.stage(let done, let total)) where done >= total: break
      case .progress(.ready), .progress(.stage): try? simulator.touch(.newFinger(name))
      default: break
      }
    }
  }

  /// Returns when the touch has had its effect.
  private func play(_ action: SimulatorAction, finger: Finger?, on simulator: any ReaderSimulator) async throws(Refusal)
  {
    await readers.changed.wait(atMost: Self.patience) { readers.listener?.request.isInviting == true }
    guard let (request, job) = readers.listener, request.isInviting, let reader = readers.all.first else {
      throw Refusal(.nothingWaiting)
    }
    let touchesBefore = reader.touches
    switch action {
    case .poorScan: try simulator.touch(.poorScan)
    case .error: try simulator.touch(.readerError)
    // An enrolment needs the same new finger each time.
    case .match where job.candidates.isEmpty: try simulator.touch(.newFinger(name(for: request)))
    default:
      let print = job.candidates.first { finger == nil || $0.finger == finger }?.print
      try simulator.touch((action == .match ? print : nil).map(SimulatedTouch.finger) ?? .newFinger("stranger"))
    }
    await readers.changed.wait(atMost: Self.patience) {
      let wasRead = reader.touches > touchesBefore && !reader.isResultDue
      return (wasRead || !request.isInviting) && !job.isCountingMiss
    }
  }

  /// A name for a new simulated finger. It differs between runs of the daemon, since prints outlast a run.
  private func name(for request: ReaderRequest) -> String { Self.run + String(request.id) }

  private static let run = randomBytes(8).hexadecimal
}
