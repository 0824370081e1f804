import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations that tell a user what the daemon knows and is doing, and their rules.
@Daemon final class StatusJob: Job {
  enum Operation {
    case report, listProblems, awaitScreenLock, watchScans
    case cancelScan(id: Int64)
    case describeDialog(token: Int64, account: Int)
  }

  private let operation: Operation
  private let status: StatusReport

  init(_ operation: Operation, _ status: StatusReport) {
    self.operation = operation
    self.status = status
  }

  var label: Label { .unlogged("status") }

  var needs: Needs {
    switch operation {
    case .report: Needs(callers: .any, usesStoredData: false, reader: .scan, prints: .all)
    case .listProblems, .awaitScreenLock: Needs(callers: .any, usesStoredData: false)
    case .watchScans, .cancelScan, .describeDialog: Needs(callers: .programs, usesStoredData: false)
    }
  }

  func requirement(under policy: Policy) -> Requirement {
    if case .report = operation { policy.noProofWithReaderState } else { policy.noProof }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    switch operation {
    case .report: return .status(await status.report(under: grant, from: exchange.facts))
    case .listProblems: return .problems(status.core.journal.problems.lines(for: grant.caller.uid))
    // Only a cancel ends these two waits. `ScreenLocks` cancels the first.
    case .awaitScreenLock: try await exchange.wait { false }
    case .watchScans:
      status.core.watchers.addWatcher(exchange)
      try await exchange.wait { false }
    case .cancelScan(let id): status.core.watchers.cancelScan(id, for: exchange)
    case .describeDialog(let token, let account):
      guard let other = status.core.exchanges.ofSameUser(as: exchange).first(where: { $0.dialogToken == token }) else {
        throw Refusal(.nothingWaiting)
      }
      try other.choose(account: account, by: exchange.caller.peer.pid)
      return .purpose(other.purpose)
    }
    return .done
  }
}
