import Observation
import Synchronization
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// Keeps a program's content behind an authentication.
///
/// It starts locked. Once unlocked, it locks again when the program has been in the background for ``timeAway``, and
/// when the screen locks. It also locks when the daemon stops, since it would then not hear of a screen lock.
///
/// Locking ends what the authenticator's context has proven, and a finger that unlocked the screen before that moment
/// does not count for the reuse duration. So the next ``unlock(reason:)`` asks again.
public final class AppLock: Observable, Sendable {
  private struct State {
    /// Set while unlocked. Ringing it stops the thread that waits for a reason to lock again.
    var watch: Doorbell?
    var clock = ProgramClock.system
    var awaySince: Duration?
    var lockedAt: Duration?
    var listeners: [UInt64: AsyncStream<Bool>.Continuation] = [:]
  }

  /// How long the program may be in the background before it locks. Time asleep counts, and zero locks at once.
  public let timeAway: Duration
  private let level: AssuranceLevel
  private let authenticator: Authenticator
  private let state = Mutex(State())
  private let registrar = ObservationRegistrar()
  private let alarm = Descriptor(owning: timerfd_create(CLOCK_BOOTTIME, Int32(TFD_CLOEXEC | TFD_NONBLOCK)))

  /// Makes a lock that is locked.
  public init(
    timeAway: Duration = .seconds(60), level: AssuranceLevel = .fingerOrPasscode,
    authenticator: Authenticator = Authenticator()
  ) {
    self.timeAway = timeAway
    self.level = level
    self.authenticator = authenticator
  }

  deinit {
    let last = state.withLock { $0 }
    last.watch?.ring()
    for listener in last.listeners.values { listener.finish() }
  }

  /// True if the content must be hidden. The Observation framework tracks this property.
  public var isLocked: Bool {
    registrar.access(self, keyPath: \.isLocked)
    return state.withLock { $0.watch == nil }
  }

  /// Yields the value of ``isLocked`` now, and again after each change.
  public var changes: AsyncStream<Bool> {
    let (stream, listener) = AsyncStream.makeStream(of: Bool.self)
    let id = UInt64.random(in: 0 ... .max)
    listener.onTermination = { [weak self] _ in _ = self?.state.withLock { $0.listeners.removeValue(forKey: id) } }
    state.withLock {
      $0.listeners[id] = listener
      listener.yield($0.watch == nil)
    }
    return stream
  }

  /// Authenticates, unless the lock is open already.
  public func unlock(reason: String? = nil) async throws(AuthenticationError) {
    guard isLocked else { return }
    // Ask to hear of screen locks before authenticating, so that a lock just after the touch cannot be missed.
    let daemon: DaemonClient
    var authenticator = self.authenticator
    let clock = authenticator.backend.clock
    clock.add(self)
    state.withLock { $0.clock = clock }
    do { daemon = try authenticator.backend.connect(authenticator.origin) } catch { throw AuthenticationError(error) }
    daemon.send(.request(Request(.awaitScreenLock)))
    if let lockedAt = state.withLock({ $0.lockedAt }) {
      authenticator.reuseDuration = min(authenticator.reuseDuration, clock.now - lockedAt)
    }
    try await authenticator.authenticate(reason: reason ?? tr("Unlock %1", programName), level: level)

    let watch = Doorbell()
    setWatch(watch)
    startThread { [weak self, alarm] in
      let stop = watch.descriptor.number
      if !waitForInput(on: [stop, alarm.number, daemon.channel.socket.number], until: nil).contains(stop) {
        self?.lock()
      }
      withExtendedLifetime((daemon, watch)) {}
    }
  }

  /// Locks now.
  public func lock() {
    // The proofs end first, since an observer may call `unlock` the moment that it hears of the lock.
    authenticator.context?.forgetProofs()
    state.withLock { $0.lockedAt = $0.clock.now }
    setWatch(nil)
  }

  /// Call when the program's window loses the focus or is hidden.
  public func didEnterBackground() {
    guard timeAway > .zero else { return lock() }
    state.withLock {
      guard $0.awaySince == nil else { return }
      $0.awaySince = $0.clock.now
      setAlarm(timeAway)
    }
  }

  /// Call when the program is in front again, before showing anything.
  public func willEnterForeground() {
    checkTimeAway()
    state.withLock {
      setAlarm(.zero)
      $0.awaySince = nil
    }
  }

  func checkTimeAway() {
    let isOver = state.withLock {
      guard let awaySince = $0.awaySince else { return false }
      let timeLeft = timeAway - ($0.clock.now - awaySince)
      setAlarm(max(timeLeft, .zero))
      return timeLeft <= .zero
    }
    if isOver { lock() }
  }

  private func setWatch(_ watch: Doorbell?) {
    guard watch != nil || state.withLock({ $0.watch != nil }) else { return }
    registrar.withMutation(of: self, keyPath: \.isLocked) {
      state.withLock {
        let old = $0.watch
        $0.watch = watch
        old?.ring()
        // A dialog takes the focus, so the program may be in the background as it unlocks. Count its time away from
        // now.
        if watch != nil, $0.awaySince != nil { $0.awaySince = $0.clock.now }
        setAlarm(watch != nil && $0.awaySince != nil ? timeAway : .zero)
        if (old == nil) != (watch == nil) { for listener in $0.listeners.values { listener.yield(watch == nil) } }
      }
    }
  }

  /// Sets the timer that locks the program after `delay`. Zero turns the timer off.
  private func setAlarm(_ delay: Duration) {
    let (seconds, attoseconds) = min(delay, .seconds(Int32.max)).components
    var time = itimerspec(
      it_interval: timespec(), it_value: timespec(tv_sec: Int(seconds), tv_nsec: Int(attoseconds / 1_000_000_000)))
    timerfd_settime(alarm.number, 0, &time, nil)
  }
}
