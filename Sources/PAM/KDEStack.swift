import WhorlCPAM
import WhorlCSystem

/// One of the two PAM stacks that KDE's lock screen runs side by side, each on a thread of its own.
///
/// Once the screen has opened, KDE's greeter cannot exit until both stacks have returned. KWin takes that exit for an
/// unlock, even if the screen has been locked again since. So nothing in either stack may go on waiting after the
/// screen has opened. The stacks tell each other inside the process, because the daemon may be frozen or away.
struct KDEStack {
  let isForFinger: Bool
  /// Becomes readable when either stack has succeeded.
  private let unlocked: Descriptor

  /// Returns nil unless the service is `kde` or `kde-fingerprint`.
  init?(handle: OpaquePointer, service: String) {
    isForFinger = service.hasSameBytes(as: "kde-fingerprint")
    guard isForFinger || service.hasSameBytes(as: "kde"), let unlocked = Greeter.join(handle) else { return nil }
    self.unlocked = unlocked
  }

  var hasOpened: Bool { waitWhileLocked(until: Deadline(in: 0)) == nil }

  /// Like `waitForInput`, but returns nil as soon as the screen has opened.
  func waitWhileLocked(on descriptors: [Int32] = [], until deadline: Deadline) -> [Int32]? {
    while !Greeter.isQuitting {
      let nextCheck = min(deadline, Deadline(in: Greeter.quitCheckInterval))
      let ready = waitForInput(on: descriptors + [unlocked.number], until: nextCheck)
      if ready.contains(unlocked.number) { return nil }
      if !ready.isEmpty || deadline.hasPassed { return ready }
    }
    return nil
  }

  /// Call with the verdict of the whole stack. A success is announced to the other stack. After a failure, this waits
  /// out the fail delay itself, so that the wait can end as soon as the screen opens. Returns the microseconds of delay
  /// that are left for the host.
  func end(succeeded: Bool, failDelay: UInt32) -> UInt32 {
    if succeeded {
      eventfd_write(unlocked.number, 1)
      return failDelay
    }
    _ = waitWhileLocked(until: Deadline(in: Int(failDelay / 1000)))
    return 0
  }
}

/// The state that the two stacks share inside KDE's greeter process. A greeter serves one locking of the screen, and
/// keeps its PAM handles until it exits.
private enum Greeter {
  struct State {
    var handles = 0
    var unlocked: Descriptor?
  }

  nonisolated(unsafe) private static var state = State()
  nonisolated(unsafe) private static var mutex = pthread_mutex_t()

  static func withState<Value>(_ body: (inout State) -> Value) -> Value {
    withUnsafeMutablePointer(to: &mutex) { _ = pthread_mutex_lock($0) }
    defer { withUnsafeMutablePointer(to: &mutex) { _ = pthread_mutex_unlock($0) } }
    return body(&state)
  }

  /// Registers a PAM handle, and returns the descriptor that signals an unlock. The descriptor lasts until the last
  /// registered handle has ended.
  static func join(_ handle: OpaquePointer) -> Descriptor? {
    let unlocked = withState { state in
      state.handles += 1
      if state.unlocked == nil {
        let number = eventfd(0, Int32(EFD_CLOEXEC))
        state.unlocked = number < 0 ? nil : Descriptor(owning: number)
      }
      return state.unlocked
    }
    // libpam runs the clean-up at `pam_end`, and when the next attempt on this handle replaces the entry.
    let stored = pam_set_data(handle, "whorl.kde", nil) { _, _, _ in Greeter.leave() }
    if stored != PAM_SUCCESS { leave() }
    return unlocked
  }

  private static func leave() {
    withState { state in
      state.handles -= 1
      if state.handles == 0 { state = State() }
    }
  }

  /// How often a wait checks `isQuitting`, in milliseconds.
  static let quitCheckInterval = 250

  /// True if the greeter is exiting. A smart card or `loginctl unlock-session` opens the screen through neither stack,
  /// and PAM is not told. The only sign of that inside the process is Qt's `QCoreApplication::closingDown()`.
  static var isQuitting: Bool {
    guard let closingDown = whorl_loaded_symbol("_ZN16QCoreApplication11closingDownEv") else { return false }
    return unsafeBitCast(closingDown, to: (@convention(c) () -> Bool).self)()
  }
}
