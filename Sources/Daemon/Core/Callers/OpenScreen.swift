import WhorlSystem

/// Finds out whose screen is open, for a device that has just been plugged in.
@Daemon struct OpenScreen {
  let sessions: (any SessionManager)?
  let seat: SeatMonitor
  let lockers: LockerSearch
  let exchanges: OpenExchanges

  /// Nil at a greeter, at a lock screen that tells logind or is known by its name, around sleep, and without logind.
  func user() async -> UInt32? {
    // Asking about no process brings the seat's state up to date.
    do { _ = try await sessions?.session(of: 0) } catch { return nil }
    guard await !lockers.isAnyRunning(), !seat.state.isAsleep, !seat.hasJustWoken,
      let session = seat.state.activeSession, !session.isLocked, !session.isGreeter,
      !exchanges.all.contains(where: { $0.caller.kind == .locker || $0.caller.kind == .other })
    else { return nil }
    return session.uid
  }
}
