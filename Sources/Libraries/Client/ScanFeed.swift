import WhorlSystem
import WhorlWire

/// Follows a user's scans, through restarts of the daemon. While it is connected it sleeps until there is news.
package struct ScanFeed {
  private let origin: Origin
  private let report: (ScanNotice) -> Void
  private var running: [ScanNotice] = []
  /// Called when the fingerprint is locked, and a password typed at the current prompt may never reach the daemon to
  /// lift the lock.
  package var onPasswordWanted: () -> Void = {}
  /// Called when a program on the bus needs somebody to show its prompt.
  package var onPromptWanted: (WantedPrompt) -> Void = { _ in }

  package init(as origin: Origin, report: @escaping (ScanNotice) -> Void) {
    self.origin = origin
    self.report = report
  }

  /// Reports scans for ever, reconnecting as needed. Returns only if the daemon refuses this caller, with that refusal.
  package mutating func follow() -> Refusal {
    var delay = 100
    while true {
      let connectedUntil = Deadline(in: 1000)
      do throws(Refusal) {
        try listen()
      } catch {
        endRunningScans(with: error)
        guard error.cause.outcome != nil else { return error }
      }
      delay = connectedUntil.hasPassed ? 100 : min(delay * 2, 5000)
      _ = waitForInput(on: [], until: Deadline(in: delay))
    }
  }

  private mutating func listen() throws(Refusal) {
    let daemon = try DaemonClient(as: origin)
    daemon.send(.request(Request(.watchScans)))
    while true {
      switch try daemon.channel.receive(until: nil) as DaemonMessage? {
      case .event(.scan(let notice)):
        running.removeAll { $0.id == notice.id }
        if !notice.hasEnded { running.append(notice) }
        report(notice)
      case .event(.passwordWanted): onPasswordWanted()
      case .event(.promptWanted(let wanted)): onPromptWanted(wanted)
      case .refused(let refusal): throw refusal
      case .reply: throw DaemonClient.unexpected
      case .event, .pong, nil: break
      }
    }
  }

  private mutating func endRunningScans(with refusal: Refusal) {
    for var notice in running {
      notice.hasEnded = true
      notice.refusal = refusal
      report(notice)
    }
    running = []
  }
}

extension ScanNotice {
  /// Who wants the touch and what for, on one line.
  package var text: String {
    let request = tr("%1 (process %2) asks you to %3.", purpose.programName, String(purpose.pid), purpose.text)
    return ([request] + (purpose.claimText.map { [$0] } ?? [])).joined(separator: " ")
  }
}
