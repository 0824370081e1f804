import WhorlSystem
import WhorlWire

/// The seat's present state. The adapters report changes here, and this passes them on.
@Daemon package final class SeatMonitor {
  private(set) var state = SeatState()
  private(set) var showingConsole: Int?
  private var wokeAt: Duration?

  package let screenLocks: ScreenLocks
  private let readers: ReaderManager
  private let clock: any DaemonClock
  private let timing: Timing

  init(screenLocks: ScreenLocks, readers: ReaderManager, clock: any DaemonClock, timing: Timing) {
    self.screenLocks = screenLocks
    self.readers = readers
    self.clock = clock
    self.timing = timing
  }

  /// True during sleep, while the lid is shut, and just after waking. Readers drop off the USB bus and come back at
  /// those times, and clients should not be told of that.
  package var isNearSleep: Bool { state.isAsleep || state.lidIsShut || hasJustWoken }

  var hasJustWoken: Bool { wokeAt.map { clock.timeAwake - $0 < timing.wake } ?? false }

  package func update(to new: SeatState) {
    let old = state
    guard old != new else { return }
    state = new
    for session in new.sessions ?? [] {
      let wasLocked = old.sessions?.first { $0.id == session.id }?.isLocked ?? false
      if session.isLocked, !wasLocked { screenLocks.screenLocked(uid: session.uid) }
      if wasLocked, !session.isLocked { screenLocks.screenUnlocked(session) }
    }
    if old.isAsleep, !new.isAsleep { wokeAt = clock.timeAwake }
    if old.isAsleep != new.isAsleep { readers.setAsleep(new.isAsleep) }
    readers.reassess()
  }

  package func switchToConsole(_ number: Int?) {
    showingConsole = number
    readers.reassess()
  }

  /// Call after `update`. The machine may sleep when this returns.
  package func prepareForSleep() async { await readers.waitUntilClosed() }
}
