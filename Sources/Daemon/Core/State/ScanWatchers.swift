import WhorlSystem
import WhorlWire

/// Tells each user's watchers when a scan of theirs starts and ends.
@Daemon package final class ScanWatchers {
  private let exchanges: OpenExchanges

  init(exchanges: OpenExchanges) { self.exchanges = exchanges }

  /// Call when the user is invited to touch the reader. Watchers are told only of a scan's first invitation.
  package func scanStarted(in exchange: Exchange) {
    guard exchange.scanNotice == nil else { return }
    var notice = ScanNotice(id: Int64(newIdentifier()), purpose: exchange.purpose)
    notice.service = exchange.caller.service
    notice.isUnprompted = Self.isUnprompted(exchange)
    exchange.scanNotice = notice
    send(.scan(notice), toWatchersOf: exchange)
  }

  package func scanEnded(in exchange: Exchange, with refusal: Refusal?) {
    guard var notice = exchange.scanNotice.take() else { return }
    notice.hasEnded = true
    notice.refusal = refusal
    send(.scan(notice), toWatchersOf: exchange)
  }

  /// Call when a request has failed. If the password is due, this tells whorl-agent, which offers to take it once the
  /// screen is unlocked. Many lockers show no text and never pass the password on, so their user would not otherwise
  /// learn why the finger does not work.
  func askForPasswordIfUnseen(after exchange: Exchange) {
    let caller = exchange.caller
    guard caller.kind != .program, !caller.isRunByAnotherUser, Policy.mayAskAboutItsUser(caller) else { return }
    switch exchange.request.operation {
    case .relayPassword: break
    case .authenticate:
      let isLocker = caller.kind == .locker || caller.kind == .other
      guard let stack = exchange.facts.stacks?.own.stack, isLocker || !stack.moduleSeesPassword else { return }
    default: return
    }
    guard exchange.facts.latest.passwordIsDue != nil else { return }
    send(.passwordWanted, toWatchersOf: exchange)
  }

  /// Returns false if the request's user has no watcher.
  @discardableResult package func send(_ event: Event, toWatchersOf exchange: Exchange) -> Bool {
    let watchers = exchanges.ofSameUser(as: exchange).filter(\.watchesScans)
    for watcher in watchers { watcher.send(event) }
    return !watchers.isEmpty
  }

  /// Makes this request a watcher for as long as it lasts, and tells it of the scans that are running.
  package func addWatcher(_ exchange: Exchange) {
    exchange.watchesScans = true
    for notice in exchanges.ofSameUser(as: exchange).compactMap(\.scanNotice) { exchange.send(.scan(notice)) }
  }

  /// Only a scan with no prompt of its own can be cancelled from a notification.
  package func cancelScan(_ id: Int64, for exchange: Exchange) {
    let others = exchanges.ofSameUser(as: exchange)
    others.first { $0.scanNotice?.id == id && $0.scanNotice?.isUnprompted == true }?.cancel(.userCancel)
  }

  private static func isUnprompted(_ exchange: Exchange) -> Bool {
    // An enrolment approves nothing, and the password has been typed for it.
    if exchange.job.label.action == .enroll { return false }
    // A passkey request always gets a notification, because no program is trusted to show what the passkey is used for.
    // whorl-agent ignores the notices of its own requests.
    if exchange.job.needs.isForSecurityKey { return true }
    return !Presence(caller: exchange.caller, facts: exchange.facts.latest).hasPromptInSight
  }
}
