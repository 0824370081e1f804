import WhorlClient
import WhorlSystem
import WhorlWire

/// Listens for a finger while a screen is locked, through restarts of the daemon and whatever else stops a scan.
final class TouchListener {
  private let stacks: LockerStacks
  private let end: Descriptor?
  private let isLocked: () -> Bool
  private let notice = LockScreenNotice()
  /// In milliseconds. It doubles for as long as no scan can start.
  private var retryDelay = 250

  /// `end` becomes readable when the lock is over.
  init(obeying stacks: LockerStacks, endedBy end: Descriptor?, isLocked: @escaping () -> Bool) {
    self.stacks = stacks
    self.end = end
    self.isLocked = isLocked
  }

  /// Returns false once the screen has been opened some other way, or logind has said so.
  func waitForMatch() -> Bool {
    defer { notice.clear() }
    while isLocked() {
      do {
        return try scan()
      } catch {
        guard error.cause != .screenOpened else { return false }
        notice.show(error)
        // Each try would make the daemon ask the directory's server again.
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
        // The screen may have opened just before the scan began, and the daemon would then never end it.
        guard isLocked() else { return false }
        if case .ready = progress { retryDelay = 250 }
        notice.show(progress)
      case .reply(.authenticated(.some)):
        // The scan may have waited all night.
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
    // Only the lockout limits the tries.
    options.tries = 100
    options.waits = true
    // The sensor is often the power button, which the user has just pressed.
    options.waitsForLift = true
    return options
  }
}
