import WhorlSettings
import WhorlSystem
import WhorlWire

/// Everything that `Policy` looks at, besides the caller and the operation. `FactFinder` fills it in. The defaults,
/// such as no password, no prints and no reader, make `Policy` refuse a finger until then.
package struct Facts: Sendable {
  // The user.
  package var hasPassword = false
  /// Nil if there is no such account, which only fprintd's interface allows.
  package var account: Account?
  /// Why the system would refuse this user the password, apart from the dates in `account`.
  package var accountObjection: Refusal?
  package var user = UserState()
  /// Set if what is stored under the user's name or uid belongs to an earlier account.
  package var ownershipConflict: Refusal?
  /// The user's prints that this request is about.
  package var fingers = Result<[EnrolledFinger], Refusal>.failure(Refusal(.daemonNotAnswering))
  /// An earlier request for a passkey of this user's is still open.
  package var securityKeyIsBusy = false
  /// This request needs the vault, which is not open.
  package var vaultIsClosed = false
  /// A password that is typed at this prompt would open the vault, or let the vault switch to a changed password.
  package var vaultWantsPassword = false
  /// A password that is typed at this prompt would make a reader believed, or let a print be bound to its port.
  package var readerWantsPassword = false
  /// polkit is asking this user whether fingers may be changed.
  package var polkitIsAskingAboutFingers = false

  // The caller.
  package var location = CallerLocation.unknown
  package var process: ProcessState?
  /// The process that connected has ended, so what was looked up by its pid may describe another.
  package var callerHasEnded = false
  /// The location and the state of the process that the caller is asking on behalf of, if it has named one.
  package var servedLocation = CallerLocation.unknown
  package var servedProcess: ProcessState?
  package var prompt = Request.Prompt.none
  package var polkitHasAllowed: Set<PolkitAction> = []
  /// True if no rule after a match in the caller's PAM stack checks the password. Only then may the module hand the
  /// kept password to that stack, where it could otherwise stand in for a typed one.
  package var stackIsSafeForKeptPassword = false
  /// The caller's stack asks for the finger as a second factor, and checks the password itself.
  package var passwordIsRequiredToo = false
  /// Why the settings, the caller's PAM stack or the user's own choice do not allow a finger for this caller.
  package var configuredObstacle: Refusal?
  package var requestScope = Proof.Scope.request(0)
  package var clientScope = Proof.Scope.client(0)

  // The machine.
  package var now: Instant
  package var settings = Settings()
  package var seat = SeatState()
  /// The number of the virtual console on the screen, if there is one.
  package var showingConsole: Int?
  /// Why no reader can serve this request now.
  package var readerObstacle: Refusal? = Refusal(.noReader)
  /// The program that is waiting for a touch and has priority over this caller, if this caller `isUnknownHost`.
  package var programWithPriority: String?
  /// A program that asked for a touch after this request did, and that may be a screen locker covering this request's
  /// prompt.
  package var possibleLocker: String?
  /// A locker that was found among the processes.
  package var runningLocker: String?
  /// A simulated reader may serve any caller, wherever it is.
  package var ignoresPresence = false

  package init(now: Instant) { self.now = now }

  /// True if the lid is shut, so that a built-in reader is out of reach.
  package var lidIsInTheWay: Bool { seat.lidIsShut && !ignoresPresence }

  package var usableFingers: [EnrolledFinger] { ((try? fingers.get()) ?? []).filter { $0.print != nil } }

  /// Why the user has no print to compare a touch with.
  package var printsObstacle: Refusal? {
    switch fingers {
    case .failure(let refusal): refusal
    case .success(let all): usableFingers.isEmpty ? all.first?.problem ?? Refusal(.noPrints) : nil
    }
  }

  var screenLock: Refusal? {
    seat.screenIsLocked ? Refusal(.screenLocked) : runningLocker.map { Refusal(.screenLocked, $0) }
  }

  /// Why a finger is not accepted. Where the stack requires the password too, the finger is only a second factor, and
  /// refusing it would lock the user out. So there only the lock for misses (`missLock`) refuses it.
  var fingerRefusal: Refusal? {
    if passwordIsRequiredToo { return user.lockout.missLock(under: settings) }
    return accountRefusal ?? passwordIsDue ?? fingerRestriction
  }

  /// Why the user has to type the password before a finger works again; nil if the password is not due.
  var passwordIsDue: Refusal? {
    guard let due = user.lockout.obstacle(for: account, under: settings, at: now) else { return nil }
    // Tell the user to run `whorl unlock` if a relayed password has failed. Typing it again may not help, because the
    // daemon cannot check a relayed password where the stack also asks for a one-time password.
    let needsCommand = user.lockout.relayFailures > 0 && [.dueByAge, .dueAfterChange].contains(due.cause)
    return needsCommand ? Refusal(due.cause, "whorl unlock") : due
  }

  /// Why the system would refuse this account even with the right password, such as an expiry or pam_faillock.
  var accountRefusal: Refusal? { account?.expiry(at: now) ?? accountObjection }

  /// Why the finger is refused although the password would work: a setting, the PAM stack, or a closed encrypted home.
  var fingerRestriction: Refusal? { configuredObstacle ?? (location.homeIsClosed ? Refusal(.homeClosed) : nil) }
}
