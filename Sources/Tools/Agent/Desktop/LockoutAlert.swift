import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// A notification that tells the user that fingerprints stay locked out until Whorl has seen their password, and
/// offers a prompt for it. It shows only once the screen is unlocked, and closes if the password reaches the daemon
/// some other way.
@Daemon final class LockoutAlert {
  private enum State {
    case idle
    /// Nothing is shown yet: the screen is locked, or the password that unlocked it may not have reached the daemon.
    case waiting
    case showing(Notification)
  }

  private let desktop: Desktop
  private var state = State.idle
  private var nextCheck: Loop.Timer?
  private var isAsking = false

  init(on desktop: Desktop) { self.desktop = desktop }

  /// Schedules the alert. Call this when a prompt has been refused the finger because of a lockout.
  func raise() {
    guard case .idle = state else { return }
    state = .waiting
    check(after: .seconds(1))
  }

  /// Polls the daemon's status after `delay`. Polling is needed because many lockers do not announce an unlock.
  private func check(after delay: Duration) {
    nextCheck = Loop.Timer(after: delay) { [self] in
      Loop.spawn { await update(for: onOwnThread { (try? DaemonClient(as: Origin()).status())?.biometrics }) }
    }
  }

  private func update(for obstacle: Refusal?) async {
    if case .idle = state { return }
    guard let obstacle, obstacle.cause == .screenLocked || obstacle.cause.isLiftedByPassword else { return await end() }
    if case .waiting = state, obstacle.cause.isLiftedByPassword { await show(obstacle) }
    check(after: .seconds(3))
  }

  private func show(_ lockout: Refusal) async {
    let notification = Notification(on: desktop) { [self] response in
      if response == .open { askForPassword() } else { Loop.spawn { await end() } }
    }
    state = .showing(notification)
    let body = lockout.message + " " + tr("To lift the lock, run: whorl unlock")
    var content = Notification.Content(title: tr("Your fingerprint is off"), body: body)
    content.openTitle = tr("Use Password…")
    content.canCancel = true
    // Keep the notification in the desktop's list, so that it is still there after a locker that hides notifications.
    content.isTransient = false
    if await !notification.show(content) { await end() }
  }

  private func askForPassword() {
    guard !isAsking else { return }
    isAsking = true
    Loop.spawn { [self] in
      await onOwnThread { [desktop] in
        // Ignore the error, since `PromptedRequest` has already told the user of it.
        _ = try? PromptedRequest(shownIn: PromptPlaces(desktop: desktop)).run { request throws(Refusal) in
          try request.send(.unlock, reason: tr("Enter your password, so that your fingers work again"))
        }
      }
      isAsking = false
      await end()
    }
  }

  private func end() async {
    let previous = state
    state = .idle
    nextCheck = nil
    if case .showing(let notification) = previous { await notification.close() }
  }
}
