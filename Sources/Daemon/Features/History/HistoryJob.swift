import WhorlCore
import WhorlSystem
import WhorlWire

/// `whorl history`. No operation changes or erases the history.
@Daemon final class HistoryJob: Job {
  private let cursor: String
  private let history: History

  init(after cursor: String, _ history: History) {
    self.cursor = cursor
    self.history = history
  }

  var label: Label { .unlogged("list history") }
  var needs: Needs { Needs(callers: .programs, usesStoredData: false) }

  func requirement(under policy: Policy) -> Requirement { policy.noProof }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    let caller = grant.caller
    guard let uid = caller.uid else { throw Refusal(.unknownUser, caller.user) }
    let page = try await history.page(after: cursor, of: caller.user, uid: uid)
    return .history(page.entries, next: page.next)
  }
}
