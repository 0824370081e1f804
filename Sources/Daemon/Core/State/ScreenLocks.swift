import WhorlSystem
import WhorlWire

/// What follows when a screen locks or opens: proofs end, programs are told, and a lock screen's scans end.
@Daemon package final class ScreenLocks {
  private let users: UserStates
  private let exchanges: OpenExchanges

  init(users: UserStates, exchanges: OpenExchanges) {
    self.users = users
    self.exchanges = exchanges
  }

  package func screenLocked(uid: UInt32) {
    users.revoke { $0.uid == uid }
    for exchange in exchanges.all where exchange.caller.uid == uid {
      if case .awaitScreenLock = exchange.request.operation { exchange.cancel(.screenLocked) }
      if exchange.job.needs.isForSecurityKey { exchange.cancel(.screenLocked) }
    }
  }

  /// Ends the scans that could be that session's lock screen's. Some lockers cannot exit while their scan runs.
  package func screenUnlocked(_ session: Session) {
    for scan in authentications where scan.caller.uid == session.uid && !scan.caller.kind.yieldsToLockScreen {
      let ownSession = scan.facts.location.session
      if ownSession == nil || ownSession == session.id { scan.cancel(.screenOpened) }
    }
  }

  /// Call before a scan joins the queue. If its caller is a desktop program that `isUnknownHost`, this pauses the user's
  /// waiting prompts, such as sudo's. The caller may be a locker that covers a forgotten sudo, or a server with a
  /// remote visitor. Whorl cannot tell which, so neither request gets a touch until the earlier prompt has ended.
  func pausePromptsBehindPossibleLocker(in exchange: Exchange) {
    let location = exchange.facts.location
    guard exchange.caller.isUnknownHost, location.hasDisplay, !location.servesNetwork else { return }
    for prompt in exchanges.ofSameUser(as: exchange) where prompt.caller.kind.yieldsToLockScreen {
      if prompt.readerRequest?.isOnScreen == true { prompt.facts.notePossibleLocker(exchange.caller.program) }
    }
  }

  /// Ends the other scans of a locker that has just been authenticated. hyprlock can wait through PAM and through the
  /// bus at once, and does not tell logind when one of them unlocks the screen.
  func lockerWasAuthenticated(in winner: Exchange) {
    let locker = winner.caller
    for scan in authentications where scan !== winner && scan.caller.user == locker.user {
      if scan.caller.peer == locker.peer { scan.cancel(.screenOpened) }
    }
  }

  private var authentications: [Exchange] {
    exchanges.all.filter { if case .authenticate = $0.request.operation { true } else { false } }
  }
}
