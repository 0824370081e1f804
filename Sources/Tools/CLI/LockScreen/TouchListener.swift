import WhorlClient
import WhorlSystem
import WhorlWire

/// Listens for a finger while a screen is locked, through restarts of the daemon and whatever else stops a scan.
final class TouchListener {
  private let stacks: LockerStacks
  private let end: Descriptor?
  private let isLocked: () -> Bool
  private let notice = LockScreenNotice()
  /// The milliseconds before the next attempt to scan. The delay doubles, up to 4 s, for as long as no scan can start.
  private var retryDelay = 250

  /// `end` becomes readable when the lock is over.
  init(obeying stacks: LockerStacks, endedBy end: Descriptor?, isLocked: @escaping () -> Bool) {
    self.stacks = stacks
    self.end = end
    self.isLocked = isLocked
  }

  /// Waits for a match, and returns true. Returns false once the screen has been unlocked some other way, or logind has
  /// said that it is.
  func waitForMatch() -> Bool {
    defer { notice.clear() }
    while isLocked() {
      do {
        return try scan()
      } catch {
        guard error.cause != .screenOpened else { return false }
        notice.show(error)
        // Wait longer after a refused account, since each attempt makes the daemon ask the directory server again.
        if error.cause == .accountRefused { retryDelay = 30_000 }
      }
      _ = waitForInput(on: [end?.number ?? -1], until: Deadline(in: retryDelay))
      retryDelay = min(retryDelay * 2, 4000)
    }
    return false
  }

  private func scan() throws(Refusal) -> Bool {
    try requireStacksToOpen()
    var origin = Origin()
    origin.service = lockScreenService
    origin.lockerServices = stacks.services
    let daemon = try DaemonClient(forLongWaitAs: origin)
    daemon.send(.request(Request(.authenticate(.finger), prompt: .pamModule)))
    while let message = try daemon.next(orInputOn: end?.number ?? -1) {
      switch message {
      case .event(.plan(let plan)):
        if let obstacle = plan.obstacle, !plan.concernsUser { throw obstacle }
        guard plan.mode != .off, plan.mode != .passwordOnly else { throw Refusal(.passwordRequired) }
        daemon.send(.startScan(Self.options))
      case .event(.progress(let progress)):
        // Check the lock again. If the screen was unlocked just before the scan began, the daemon would never end
        // the scan.
        guard isLocked() else { return false }
        if case .ready = progress { retryDelay = 250 }
        notice.show(progress)
      case .reply(.authenticated(.some)):
        // Run the stacks' guards again, since the scan may have waited all night and their answers may have changed.
        try requireStacksToOpen()
        return true
      case .reply: throw DaemonClient.unexpected
      case .refused(let refusal): throw refusal
      case .event, .pong: break
      }
    }
    return false
  }

  private func requireStacksToOpen() throws(Refusal) {
    guard stacks.guardsAllowTouch() else { throw Refusal(.passwordRequired) }
  }

  private static var options: ScanOptions {
    var options = ScanOptions()
    // Allow so many tries that only the lockout limits them.
    options.tries = 100
    options.waits = true
    // Ignore a finger that is down already: the sensor is often the power button, which the user has just pressed.
    options.waitsForLift = true
    return options
  }
}
