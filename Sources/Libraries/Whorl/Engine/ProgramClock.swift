import Synchronization
import WhorlSystem

/// The time since the boot, as `AppLock` reads it. A test can move its own clock on.
package final class ProgramClock: Sendable {
  private struct State {
    var offset = Duration.zero
    var locks: [Weak<AppLock>] = []
  }

  static let system = ProgramClock()
  private let state = Mutex(State())

  package init() {}

  var now: Duration { timeSinceBoot() + state.withLock { $0.offset } }

  func add(_ lock: AppLock) {
    state.withLock { $0.locks = $0.locks.filter { $0.value != nil && $0.value !== lock } + [Weak(lock)] }
  }

  /// Moves the clock on. Every `AppLock` whose time away has run out is locked before this returns.
  package func advance(by time: Duration) {
    let locks = state.withLock {
      $0.offset += time
      return $0.locks.compactMap(\.value)
    }
    for lock in locks { lock.checkTimeAway() }
  }
}
