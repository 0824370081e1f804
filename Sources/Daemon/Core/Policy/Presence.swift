import WhorlSystem
import WhorlWire

/// A session of logind's.
package struct Session: Equatable, Sendable {
  package var id: String
  /// What loginctl calls it.
  package var name = ""
  package var uid: UInt32
  package var seat = SeatState.readerSeat
  package var isRemote = false
  package var isActive = true
  package var isLocked = false
  /// A display manager's login screen.
  package var isGreeter = false
  package var isGraphical = false
  /// The process that opened the session.
  package var leader: Int32?
  /// Logged out, with processes left behind.
  package var isClosing = false

  package init(id: String, uid: UInt32) {
    self.id = id
    self.uid = uid
  }
}

/// Who is logged in, and whether the machine can be used at all.
package struct SeatState: Equatable, Sendable {
  package static let readerSeat = "seat0"

  /// Nil on a machine with no logind.
  package var sessions: [Session]?
  /// The machine runs logind, which cannot be asked just now.
  package var logindIsAway = false
  package var lidIsShut = false
  package var isAsleep = false

  package init(sessions: [Session]? = nil) { self.sessions = sessions }

  package var activeSession: Session? { sessions?.first { $0.seat == Self.readerSeat && $0.isActive && !$0.isClosing } }
  var screenIsLocked: Bool { activeSession?.isLocked ?? false }
}

/// What `CallerLocator` has found out about a caller.
package struct CallerLocation: Sendable {
  package var session: String?
  /// The session of the login screen that a display manager's helper is asking for. The helper's own session does not
  /// tell, since it runs in none, or in the one that it would unlock.
  package var greeter: String?
  var isUnderRemoteShell = false
  /// The caller is a PAM host that accepts network connections, so the user that it authenticates may be remote.
  package var servesNetwork = false
  /// The caller is a desktop program: its environment names a display, and it is not on a pseudo-terminal. This is
  /// looked up only for a caller that `isUnknownHost`.
  var hasDisplay = false
  /// Under tmux or screen, whose server stays in whichever session happened to start it.
  package var isMultiplexed = false
  /// The user's encrypted home is not open.
  var homeIsClosed = false
  /// Why the caller's session could not be found out from logind.
  var problem: Refusal?

  package init() {}

  static let unknown = {
    var location = CallerLocation()
    location.problem = Refusal(.presenceUnknown, tr("it is not answering"))
    return location
  }()
}

/// The part of `Policy` that decides whether a caller's user is at the reader.
struct Presence {
  let caller: Caller
  let facts: Facts

  /// Why the caller may not use the reader now.
  var obstacle: Refusal? {
    let obstacles = [ownObstacle, servedProcessObstacle].compactMap { $0 }
    return obstacles.first { !$0.cause.isTemporary } ?? obstacles.first
  }

  /// Whether, for all that the daemon can tell, the caller is showing the user a prompt.
  var hasPromptInSight: Bool {
    if caller.kind == .locker || caller.kind == .login || caller.locationHints.isGraphical { return true }
    // polkit's agent draws the dialog.
    if caller.kind == .polkit, caller.door == .socket { return true }
    // The programs of a desktop that was started from a text console inherit that console as their terminal. The
    // desktop hides the console, so a prompt on it is not in sight.
    if case .virtualConsole = facts.process?.terminal, seat.activeSession?.isGraphical == true { return false }
    return facts.process.map { $0.terminal != nil && !$0.isInBackground } ?? false
  }

  /// Why the process that the caller is asking on behalf of may not use the reader. whorl-agent is always at the seat,
  /// so without this check a remote client could get a touch through it.
  private var servedProcessObstacle: Refusal? {
    guard let served = caller.inPlaceOfServedProcess, !facts.ignoresPresence else { return nil }
    // A process that has ended may have left its connection to a child, wherever that is.
    guard facts.servedProcess != nil else { return Refusal(.notAtSeat) }
    var servedFacts = facts
    servedFacts.location = facts.servedLocation
    servedFacts.process = facts.servedProcess
    return Presence(caller: served, facts: servedFacts).ownObstacle
  }

  private var ownObstacle: Refusal? {
    if caller.kind == .passcodeCheck { return Refusal(.passwordRequired) }
    if caller.kind == .polkit, facts.polkitIsAskingAboutFingers { return Refusal(.passwordRequired) }
    if caller.isRunByAnotherUser { return Refusal(.otherInvoker) }
    if facts.ignoresPresence { return nil }
    // Refuse if the caller has exited: another process has inherited its connection, and could be anywhere. On the bus,
    // polkit has judged the caller.
    if caller.door == .socket, facts.callerHasEnded { return Refusal(.notAtSeat) }

    if let problem = facts.location.problem { return problem }
    // Refuse a stopped process, which could otherwise receive a match now and use it when it is continued.
    if facts.process?.isStopped == true { return Refusal(.background) }
    if facts.location.servesNetwork { return Refusal(.remote) }
    if caller.isLoginHost, consoleObstacle == .notAtSeat { return Refusal(.notAtSeat) }
    let locationObstacle = locationObstacle
    // Only the socket refuses a caller for its location. On the bus polkit has decided who may ask, so only the checks
    // below apply, most of which pause the scan.
    if caller.door == .socket, let locationObstacle, !locationObstacle.isTemporary { return Refusal(locationObstacle) }
    if seat.logindIsAway { return CallerLocation.unknown.problem }
    if caller.kind.yieldsToLockScreen, let screenLock = facts.screenLock { return screenLock }
    if seat.isAsleep { return Refusal(.asleep) }
    if locationObstacle == .inactiveSession { return Refusal(.inactiveSession) }
    let rival = caller.isUnknownHost ? facts.programWithPriority ?? facts.runningLocker : facts.possibleLocker
    return rival.map { Refusal(.displaced, $0) }
  }

  /// Whether the caller is a root login host whose success starts a session, and does not unlock one.
  var startsNewSession: Bool {
    guard caller.door == .socket, caller.isRoot, caller.kind == .login else { return false }
    if caller.service == "login" || caller.service == "greetd" { return true }
    // A login starts no new session if it comes from inside one of the user's sessions, as GDM's lock screen does, or
    // if the user has a desktop already, to which the greeter would switch back.
    return !(seat.sessions ?? []).contains { session in
      let isDesktop = session.seat == SeatState.readerSeat && (session.isGraphical || session.isLocked)
      return session.uid == caller.uid && !session.isClosing && (isDesktop || session.id == facts.location.session)
    }
  }

  private var seat: SeatState { facts.seat }

  /// Why the caller is not in front of the seat's screen.
  private var locationObstacle: Cause? {
    let location = facts.location
    if caller.locationHints.looksRemote || location.isUnderRemoteShell { return .remote }
    if caller.locationHints.promptsOnTerminal, facts.process?.isInBackground == true { return .background }
    if caller.isLoginHost, consoleObstacle == .inactiveSession { return .inactiveSession }
    guard let sessions = seat.sessions else { return nil }

    let own = sessions.first { $0.id == location.session }
    if own?.isRemote == true { return .remote }
    if let greeter = location.greeter {
      guard let screen = sessions.first(where: { $0.id == greeter && !$0.isClosing }) else { return .notAtSeat }
      return screen.isActive ? nil : .inactiveSession
    }
    if let own, !location.isMultiplexed, !own.isClosing {
      guard own.seat == SeatState.readerSeat else { return .notAtSeat }
      return own.isActive ? nil : .inactiveSession
    }
    if caller.isLoginHost {
      return ["", SeatState.readerSeat].contains(caller.locationHints.claimedSeat) ? nil : .notAtSeat
    }

    // A process outside any session, such as a user service, counts as at the seat if its user's session is the active
    // one.
    if seat.activeSession?.uid == caller.invoker { return nil }
    let isAtSeat = sessions.contains { $0.uid == caller.invoker && $0.seat == SeatState.readerSeat && !$0.isClosing }
    return isAtSeat ? .inactiveSession : .notAtSeat
  }

  /// Anybody can reach a login prompt, so it gets the reader only on the console that is showing. ttyd and telnetd run
  /// login on a pseudo-terminal, and servers use its service with no terminal. A display manager's helper has none.
  private var consoleObstacle: Cause? {
    switch facts.process?.terminal {
    case .virtualConsole(let own): own == facts.showingConsole ? nil : .inactiveSession
    case .pseudo, .line: caller.kind == .login ? .notAtSeat : nil
    case nil: caller.service == "login" ? .notAtSeat : nil
    }
  }
}
