import WhorlSystem
import WhorlWire

/// Tells each user's watchers when a scan of theirs starts and ends.
@Daemon final class ScanWatchers {
  private let exchanges: OpenExchanges

  init(exchanges: OpenExchanges) { self.exchanges = exchanges }

  /// Call when the user is invited to touch the reader. Only the first invitation of a scan is news.
  func scanStarted(in exchange: Exchange) {
    guard exchange.scanNotice == nil else { return }
    var notice = ScanNotice(id: Int64(newIdentifier()), purpose: exchange.purpose)
    notice.service = exchange.caller.service
    notice.isUnprompted = Self.isUnprompted(exchange)
    exchange.scanNotice = notice
    tellWatchers(of: exchange, notice)
  }

  func scanEnded(in exchange: Exchange, with refusal: Refusal?) {
    guard var notice = exchange.scanNotice.take() else { return }
    notice.hasEnded = true
    notice.refusal = refusal
    tellWatchers(of: exchange, notice)
  }

  /// Call when a request has failed. Many lockers show no text and never pass the password on, so their user would not
  /// learn why the finger stays off. The agent waits until the screen is open, and then offers to take the password.
  func askForPasswordIfUnseen(after exchange: Exchange) {
    let caller = exchange.caller
    guard caller.kind != .program, !caller.isRunByAnotherUser, Policy.mayAskAboutItsUser(caller) else { return }
    switch exchange.operation {
    case .relayPassword: break
    case .authenticate:
      let isLocker = caller.kind == .locker || caller.kind == .other
      guard let stack = exchange.facts.stacks?.own.stack, isLocker || !stack.moduleSeesPassword else { return }
    default: return
    }
    guard exchange.facts.latest.passwordIsDue != nil else { return }
    for watcher in exchanges.ofSameUser(as: exchange) where watcher.watchesScans { watcher.send(.passwordWanted) }
  }

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let exchange = grant.exchange
    let others = exchanges.ofSameUser(as: exchange)
    switch exchange.operation {
    case .watchScans:
      exchange.watchesScans = true
      for notice in others.compactMap(\.scanNotice) { exchange.send(.scan(notice)) }
      try await exchange.wait { false }
    case .cancelScan(let id):
      others.first { $0.scanNotice?.id == id && $0.scanNotice?.isUnprompted == true }?.cancel(.userCancel)
    default: throw .wrongService
    }
    return .done
  }

  private static func isUnprompted(_ exchange: Exchange) -> Bool {
    // An enrolment approves nothing, and the password has been typed for it.
    if exchange.operation.purpose.action == .enroll { return false }
    // No program is believed to show what a passkey is used for. The agent passes over the requests that are its own.
    if exchange.operation.isForAuthenticator { return true }
    return !Presence(caller: exchange.caller, facts: exchange.facts.latest).hasPromptInSight
  }

  private func tellWatchers(of scan: Exchange, _ notice: ScanNotice) {
    for watcher in exchanges.ofSameUser(as: scan) where watcher.watchesScans { watcher.send(.scan(notice)) }
  }
}
