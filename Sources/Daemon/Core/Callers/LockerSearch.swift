import WhorlSettings
import WhorlSystem

/// Looks for a locker among the processes. A bare i3lock tells neither logind nor PAM that it has locked the screen.
@Daemon struct LockerSearch {
  let processes: any ProcessTable
  let seat: SeatMonitor
  let users: UserStates

  /// The name of a locker that may be covering this caller's prompt. `process` is the state of the caller's own. As at
  /// any screen lock, the user's stored proofs end if there is one.
  func locker(inFrontOf caller: Caller, process: ProcessState?) async -> String? {
    let lockers = await processes.processes(named: HostKind.lockerPrograms)
    // Report no locker if the caller is that locker, or its child. A locker that root has not installed `isUnknownHost`,
    // and would otherwise block its own scan.
    let isCaller = { (locker: NamedProcess) in locker.pid == process?.pid || locker.pid == process?.parent }
    guard !caller.isUnknownHost || !lockers.contains(where: isCaller),
      let locker = lockers.first(where: { $0.pid != process?.pid && covers($0, caller, process: process) })
    else { return nil }
    users.revoke { $0.uid == caller.uid && $0.outlastsRequest }
    return locker.name
  }

  func isAnyRunning() async -> Bool { await !processes.processes(named: HostKind.lockerPrograms).isEmpty }

  /// Any process can take a locker's name, so one counts only if it is in the session that is showing, or is the user's
  /// own. slock and physlock run as other users.
  private func covers(_ locker: NamedProcess, _ caller: Caller, process: ProcessState?) -> Bool {
    let showing = seat.state.activeSession
    if let session = locker.session, let showing { return session == showing.name }
    // A locker outside any session is a user service's, and covers that user's desktop but no text console.
    let isOnConsole = seat.showingConsole.map { process?.terminal == .virtualConsole($0) } ?? false
    return locker.realUID == caller.uid && (!isOnConsole || showing?.isGraphical == true)
  }
}
