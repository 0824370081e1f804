import WhorlWire

/// A session of logind's.
package struct Login: Equatable, Sendable {
  package var id: String
  /// What loginctl calls it.
  package var name = ""
  package var uid: UInt32
  package var seat = Surroundings.readerSeat
  package var isRemote = false
  package var isActive = true
  package var isLocked = false
  /// Logged out, with processes left behind.
  package var isClosing = false

  package init(id: String, uid: UInt32) { (self.id, self.uid) = (id, uid) }
}

package struct Surroundings: Equatable, Sendable {
  package static let readerSeat = "seat0"

  /// Nil with no logind.
  package var logins: [Login]?
  package var lidIsShut = false
  package var isAsleep = false

  package init(logins: [Login]? = nil) { self.logins = logins }

  package var activeLogin: Login? { logins?.first { $0.seat == Self.readerSeat && $0.isActive && !$0.isClosing } }
  package var screenIsLocked: Bool { activeLogin?.isLocked ?? false }
}

/// What is known of where a caller is, and the rule that decides from it whether a person is at the reader.
package struct Attendance: Sendable {
  package var role: Role
  /// The user on whose behalf the caller runs.
  package var invoker: UInt32
  package var login: String?
  package var looksRemote = false
  package var isInBackground = false
  /// Under tmux or screen, whose server stays in whichever login happened to start it.
  package var isMultiplexed = false
  /// Where a root host says that it is logging someone in.
  package var claimedSeat = ""
  /// On the bus polkit has decided who may ask, and only the pauses remain.
  package var isVouchedFor = false

  package init(role: Role, invoker: UInt32) { (self.role, self.invoker) = (role, invoker) }

  package func obstacle(in surroundings: Surroundings) -> Refusal? {
    let cause = place(in: surroundings)
    if let cause, !cause.isAbsence, !isVouchedFor { return Refusal(cause) }
    if role.yieldsToLockScreen, surroundings.screenIsLocked { return Refusal(.screenLocked) }
    if surroundings.isAsleep { return Refusal(.asleep) }
    return cause == .inactiveSession ? Refusal(.inactiveSession) : nil
  }

  private func place(in surroundings: Surroundings) -> Cause? {
    if looksRemote { return .remote }
    if isInBackground { return .background }
    guard let logins = surroundings.logins else { return nil }

    if let own = logins.first(where: { $0.id == login }) {
      if own.isRemote { return .remote }
      if !isMultiplexed, !own.isClosing {
        return own.seat != Surroundings.readerSeat ? .notAtSeat : own.isActive ? nil : .inactiveSession
      }
    }
    if invoker == 0, !role.yieldsToLockScreen, role == .login || !claimedSeat.isEmpty {
      return claimedSeat.isEmpty || claimedSeat == Surroundings.readerSeat ? nil : .notAtSeat
    }
    if surroundings.activeLogin?.uid == invoker { return nil }
    let isAtSeat = logins.contains { $0.uid == invoker && $0.seat == Surroundings.readerSeat && !$0.isClosing }
    return isAtSeat ? .inactiveSession : .notAtSeat
  }
}
