import WhorlSystem

/// Looks for a locker among the processes. A bare i3lock tells neither logind nor PAM that it has locked the screen.
@Daemon struct LockerSearch {
  let processes: any ProcessTable
  let seat: SeatMonitor

  /// The name of a locker that may be covering this caller's prompt. `process` is the state of the caller's own.
  ///
  /// Any process can take a locker's name, so one counts only if it is the user's own, or is in the session that is
  /// showing. slock and physlock run as other users.
  func locker(inFrontOf caller: Caller, process: ProcessState?) async -> String? {
    let lockers = await processes.processes(named: HostKind.lockerPrograms)
    let showing = seat.state.activeSession
    let isOnTextConsole =
      showing?.isGraphical != true && seat.showingConsole.map { process?.terminal == .virtualConsole($0) } == true
    return lockers.first { locker in
      if let session = locker.session, let showing { return session == showing.name }
      // A locker outside any session is a user service's, and covers that user's desktop.
      return locker.realUID == caller.uid && !isOnTextConsole
    }?.name
  }
}
