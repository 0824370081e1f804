import WhorlWire

/// The part of `Policy` that is about passkeys.
extension Policy {
  /// A program that asks the daemon directly is served only when the device would serve it: while passkeys are on, and
  /// its user is in front of an open screen.
  func requirementOfAuthenticator(takingProof: Bool) throws(Refusal) -> Requirement {
    try requireKeychainAccess()
    guard facts.passkeysAreOn else { throw Refusal(.passkeysOff) }
    if !facts.ignoresPresence {
      if facts.seat.logindIsAway, let problem = CallerLocation.unknown.problem { throw problem }
      if facts.seat.sessions != nil, facts.seat.activeSession?.uid != caller.uid { throw Refusal(.inactiveSession) }
      if let screenLock = facts.screenLock { throw screenLock }
    }
    guard takingProof else { return Requirement(.nothing) }
    // A second request would take the reader just as the user reaches for it.
    guard !facts.authenticatorIsBusy else { throw Refusal(.readerBusy, tr("for another passkey")) }
    if let absence = Presence(caller: caller, facts: facts).obstacle, absence.cause == .remote { throw absence }
    guard facts.hasPassword else { throw Refusal(.passcodeNotSet) }
    return Requirement(
      [.finger, .passcode], proven: proven(in: [facts.requestScope]), readerObstacle: obstacleToShownScan)
  }

  /// The site is signed and shown, so it must be text that a prompt shows whole.
  func checkPasskeyRequest(site: String, hash: [UInt8], account: PasskeyAccount = PasskeyAccount()) throws(Refusal) {
    guard (1...255).contains(site.utf8.count), site.printable().hasSameBytes(as: site) else {
      throw Refusal(.badRequest, tr("a site's name is one line of 1 to 255 bytes"))
    }
    guard hash.count == 32, account.id.count <= 64, max(account.name.utf8.count, account.displayName.utf8.count) <= 256
    else {
      throw Refusal(.badRequest, tr("a part of the passkey's request has the wrong size"))
    }
  }
}
