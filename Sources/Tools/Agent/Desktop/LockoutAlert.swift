import WhorlClient
import WhorlSystem
import WhorlWire

/// Tells the user that the finger stays off until Whorl has seen their password, and offers to take it. It waits until
/// the screen is open, and goes away if the password reaches the daemon some other way.
@Daemon final class LockoutAlert {
  private enum State {
    case idle
    /// The screen is locked, or a password that opened it may still be on its way to the daemon.
    case waiting
    case showing(Notification)
  }

  private let desktop: Desktop
  private var state = State.idle
  private var nextCheck: Loop.Timer?
  private var isAsking = false

  init(on desktop: Desktop) { self.desktop = desktop }

  /// Call when a prompt has met the lockout.
  func raise() {
    guard case .idle = state else { return }
    state = .waiting
    check(after: .seconds(1))
  }

  /// Many lockers tell nobody that they have opened, so the daemon has to be asked.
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
    let notification = Notification(on: desktop) { [self] button in
      if button == .password { askForPassword() } else { Loop.spawn { await end() } }
    }
    state = .showing(notification)
    let body = lockout.message + " " + tr("To lift the lock, run: whorl unlock")
    var content = Notification.Content(title: tr("Your fingerprint is off"), body: body, buttons: [.password, .cancel])
    // A locker that hides notifications may still be showing, and this one has to be there afterwards.
    content.isTransient = false
    if await !notification.show(content) { await end() }
  }

  private func askForPassword() {
    guard !isAsking else { return }
    isAsking = true
    Loop.spawn { [self] in
      await onOwnThread { [desktop] in
        // `PromptedRequest` tells the user of a failure.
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
