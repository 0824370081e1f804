import WhorlSystem

/// Keeps one press from giving two results. Most sensors report a finger that is still down as a new touch, so the only
/// sign that it has gone is a scan that stays quiet for a moment.
///
/// Each instance filters the events of one scan. Until the quiet time has passed it holds back the invitation, and
/// drops any result, a match as well as a miss. So a touch that could not count as a miss cannot count as a match
/// either.
@Daemon final class LiftCheck {
  enum State { case waiting, sawFinger, passed }

  private(set) var state = State.waiting
  private let quietTime: Duration
  private let reader: any Reader
  private let deliver: @Daemon (ReaderEvent) -> Void
  private let restartScan: @Daemon () -> Void
  private var timer: Loop.Timer?

  /// A nil `quietTime` passes every event on. `restartScan` is called if a finger came down and is giving no result.
  init(
    quietTime: Duration?, on reader: any Reader, deliver: @escaping @Daemon (ReaderEvent) -> Void,
    restartScan: @escaping @Daemon () -> Void
  ) {
    self.quietTime = quietTime ?? .zero
    self.reader = reader
    self.deliver = deliver
    self.restartScan = restartScan
    if quietTime == nil { state = .passed }
  }

  func handle(_ event: ReaderEvent) {
    guard state != .passed else { return deliver(event) }
    switch event {
    case .listening: startQuietTime()
    case .fingerDown, .hint, .matched, .missed, .stagePassed: state = .sawFinger
    case .fingerUp, .fingerLifted, .fingerNeeded: break
    }
  }

  /// Call when the scan has been cancelled or has ended. From then on, a lack of events does not show that the finger
  /// has gone.
  func stop() { timer = nil }

  private func startQuietTime() {
    timer = Loop.Timer(after: quietTime) { [weak self] in Loop.spawn { await self?.quietTimeEnded() } }
  }

  private func quietTimeEnded() async {
    let driverWasAwake = await reader.catchUp(within: quietTime / 2)
    guard timer != nil, state != .passed else { return }
    guard driverWasAwake else { return startQuietTime() }
    guard state == .waiting else { return restartScan() }
    state = .passed
    deliver(.listening)
  }
}
