/// How an authentication ended. The same type is used all the way from the reader to both of the daemon's interfaces.
public enum Outcome: UInt8, Sendable, CaseIterable {
  /// A finger matched, or PAM accepted the password.
  case success
  /// This request's tries are used up.
  case failed
  /// The fingerprint is locked until the password is entered.
  case lockout
  /// The user has no usable print.
  case notEnrolled
  /// There is no reader or daemon, or this caller may not use the reader now.
  case notAvailable
  /// The account has no password, and so no fingerprint either.
  case passcodeNotSet
  /// The user cancelled.
  case userCancel
  /// The user chose the fallback.
  case userFallback
  /// The request timed out, or the daemon shut down.
  case systemCancel
  /// The program gave up.
  case appCancel
}

/// Why something was refused or is paused. The numbers are on the wire: add cases at the end of a group.
package enum Cause: UInt8, Sendable, CaseIterable, WireValue {
  case triesUsed = 1
  case wrongPassword, passwordNotAsked, wrongCode, throttled

  case tooManyMisses = 20
  case lockedOnRequest, damagedRecord, dueAfterBoot, dueByAge, homeClosed, settingsNotUTF8
  case dueAfterChange, settingNotUnderstood, passwordExpired, accountExpired, accountLocked, accountRefused
  case newReader

  case noPrints = 40
  case damagedPrints, printLost, printsForOtherReader, printsFromFork

  case noDaemon = 60
  case daemonNotAnswering, untrustedDaemon, badMessage, tooManyConnections
  case noReader, readerError, readerProtocol, readerBusy, readerHot, readerSlow, displaced
  case lidShut, asleep, inactiveSession, screenLocked, remote, background, notAtSeat, presenceUnknown
  case otherInvoker, passwordRequired, storageFailure, passwordCheckBroken, accountChanged, accountLookupSlow
  case notShown, testScript, dialogCovered, tooManyRequests, unknownCaller

  case passcodeNotSet = 100
  case userCancel, userFallback, appCancel, timedOut, readerGivenUp, shutdown, superseded, screenOpened

  case unknownUser = 120
  case invalidUserName, notPermitted, badRequest, fingerNotEnrolled, sensorFull, duplicateFinger, unsupported
  case noSimulator, nothingWaiting, notInteractive, emptyReason, invalidContext

  case itemNotFound = 160
  case itemExists, itemDamaged, itemVoided, itemTooLarge, tooManyItems, proofMissing, vaultKeyUnavailable
  case codeNotSetUp, diskNotEncrypted, hashUnreadable, passwordNotLocal, itemAmbiguous
  case keyNotFound, keyExists, keyDamaged, keyVoided, tooManyKeys, tpmFailure, cryptoFailure
  case passkeysOff, passkeyNotFound, passkeyExcluded, tpmCleared, tooManyDeleted, passkeyForDiskOrLogin

  /// The outcome that this cause is reported as. Nil for errors that are not the end of an authentication.
  package var outcome: Outcome? {
    switch self {
    case .triesUsed, .wrongPassword, .passwordNotAsked, .wrongCode, .throttled: .failed
    case .tooManyMisses, .lockedOnRequest, .damagedRecord, .dueAfterBoot, .dueByAge, .homeClosed, .settingsNotUTF8,
      .dueAfterChange, .settingNotUnderstood, .passwordExpired, .accountExpired, .accountLocked, .accountRefused,
      .newReader:
      .lockout
    case .noPrints, .damagedPrints, .printLost, .printsForOtherReader, .printsFromFork, .codeNotSetUp: .notEnrolled
    case .noDaemon, .daemonNotAnswering, .untrustedDaemon, .badMessage, .tooManyConnections, .noReader, .readerError,
      .readerProtocol, .readerBusy, .readerHot, .readerSlow, .displaced, .lidShut, .asleep, .inactiveSession,
      .screenLocked, .remote, .background, .notAtSeat, .presenceUnknown, .otherInvoker, .passwordRequired,
      .storageFailure, .passwordCheckBroken, .accountChanged, .accountLookupSlow, .notShown, .testScript,
      .dialogCovered, .tooManyRequests, .unknownCaller:
      .notAvailable
    case .passcodeNotSet: .passcodeNotSet
    case .userCancel: .userCancel
    case .userFallback: .userFallback
    case .appCancel: .appCancel
    case .timedOut, .readerGivenUp, .shutdown, .superseded, .screenOpened: .systemCancel
    case .unknownUser, .invalidUserName, .notPermitted, .badRequest, .fingerNotEnrolled, .sensorFull, .duplicateFinger,
      .unsupported, .noSimulator, .nothingWaiting, .notInteractive, .emptyReason, .invalidContext, .itemNotFound,
      .itemExists, .itemDamaged, .itemVoided, .itemTooLarge, .tooManyItems, .proofMissing, .vaultKeyUnavailable,
      .diskNotEncrypted, .hashUnreadable, .passwordNotLocal, .itemAmbiguous, .keyNotFound, .keyExists, .keyDamaged,
      .keyVoided, .tooManyKeys, .tpmFailure, .cryptoFailure, .passkeysOff, .passkeyNotFound, .passkeyExcluded,
      .tpmCleared, .tooManyDeleted, .passkeyForDiskOrLogin:
      nil
    }
  }

  /// True if the user is away just now: the lid is shut, the machine is asleep, or another session is on the screen. A
  /// scan that can wait pauses until that ends.
  package var isTemporary: Bool { self == .lidShut || self == .asleep || self == .inactiveSession }

  /// True for the ways in which a prompt can end without an answer.
  package var isEndOfPrompt: Bool { [.userCancel, .userFallback, .notInteractive, .timedOut].contains(self) }

  /// True if the finger works again once the daemon has seen the password.
  package var isLiftedByPassword: Bool {
    [.tooManyMisses, .lockedOnRequest, .damagedRecord, .dueAfterBoot, .dueByAge, .dueAfterChange, .newReader].contains(
      self)
  }

  /// True if the user has prints, and they will not work until somebody acts. Prompts show such a cause's message.
  package var needsAttention: Bool {
    outcome == .lockout || self == .storageFailure || self == .damagedPrints || self == .printLost
      || self == .printsFromFork
  }

  /// True if the reader is missing or failing, and may recover.
  package var isReaderTrouble: Bool {
    self == .noReader || self == .readerError || self == .readerProtocol || self == .readerBusy || self == .readerHot
      || self == .printsForOtherReader
  }
}

/// Whorl's one error type: a cause, and a detail such as a path, a name or the system's own error text.
package struct Refusal: Error, Sendable, WireRecord {
  package let cause: Cause
  package let detail: String

  package init(_ cause: Cause, _ detail: String = "") {
    self.cause = cause
    self.detail = detail
  }

  /// The cause's outcome, or `notAvailable` for a cause that has none. A refusal is never a `success`.
  package var outcome: Outcome { cause.outcome ?? .notAvailable }

  package init(fields: inout WireReader) throws(WireError) {
    // Read a cause that only a newer daemon knows as `unsupported`, so that it is still a refusal.
    cause = Cause(rawValue: try fields.next()) ?? .unsupported
    detail = try fields.next()
  }

  package func writeFields(to writer: WireWriter) { writer.put(cause).put(detail) }
}
