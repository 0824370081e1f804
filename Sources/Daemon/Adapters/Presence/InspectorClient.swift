import WhorlHelpers
import WhorlInspector
import WhorlSystem
import WhorlWire

/// Puts questions to whorl-inspect, and starts another if it has crashed or hung.
@Daemon package final class InspectorClient {
  private static let patience = Duration.seconds(3)

  /// Called with a sentence for the log.
  package var onProblem: @Daemon (String) -> Void = { _ in }

  private let route: HelperRoute
  private var connection: HelperConnection<InspectionAnswer>?
  private var lastNumber: Int64 = 0
  /// The questions that somebody is waiting on, with their answers once those have come.
  private var open: [Int64: InspectionAnswer?] = [:]
  private let changed = Condition()

  /// Starts the helper at once, so that the first login does not wait for it.
  package init(_ route: HelperRoute) {
    self.route = route
    _ = liveConnection()
  }

  /// Nil if there is no answer in time. The caller has to assume whatever restricts most.
  func ask(_ inspection: Inspection) async -> InspectionAnswer? {
    // A second try covers a helper that has died or been stopped since the last question.
    for _ in 0..<2 {
      guard let connection = liveConnection() else { return nil }
      if let answer = await ask(inspection, on: connection) { return answer }
      guard connection.hasEnded else { return nil }
    }
    return nil
  }

  private func ask(_ inspection: Inspection, on connection: HelperConnection<InspectionAnswer>) async
    -> InspectionAnswer?
  {
    lastNumber += 1
    let number = lastNumber
    open.updateValue(nil, forKey: number)
    defer { open[number] = nil }
    connection.send(InspectionRequest(number: number, inspection))

    func isOver() -> Bool { connection.hasEnded || open[number, default: nil] != nil }
    // Replace a helper that a signal has stopped after only 100 ms, so that the daemon still answers within the PAM
    // module's time limit.
    if await !changed.wait(atMost: .milliseconds(100), until: isOver), connection.isStopped {
      connection.end(.stoppedAnswering)
    }
    // Only an unanswered `.executable` shows that the helper has hung. Any other question can block on one user's
    // process.
    if await !changed.wait(atMost: Self.patience, until: isOver), case .executable = inspection {
      connection.end(.stoppedAnswering)
    }
    return open[number, default: nil]
  }

  private func liveConnection() -> HelperConnection<InspectionAnswer>? {
    if let connection, !connection.hasEnded { return connection }
    do { connection = try HelperConnection(route) } catch {
      onProblem("whorl-inspect could not be started: \(error.text)")
      return nil
    }
    connection?.onEnd = { [unowned self] ending in
      onProblem(ending == .stoppedAnswering ? "whorl-inspect has hung, and been ended" : "whorl-inspect has exited")
      changed.signal()
    }
    connection?.onMessage = { [unowned self] answer in
      // An answer that comes after its time limit is dropped.
      if open.keys.contains(answer.number) { open[answer.number] = answer }
      changed.signal()
      return true
    }
    return connection
  }
}
