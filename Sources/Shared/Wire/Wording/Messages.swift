extension Refusal {
  /// What happened, and what to do next.
  package var message: String {
    switch cause {
    case .triesUsed: tr("The fingerprint did not match. Try again, or use your password.")
    case .wrongPassword where isAboutVault:
      tr("That does not open the vault. If you have forgotten what does, see: whorl vault --help")
    case .wrongPassword: tr("The password was not accepted.")
    case .passwordNotAsked: tr("The PAM service whorl-passcode did not ask for a password. Run: whorl doctor")
    case .wrongCode: tr("The code is wrong, or was used already. Wait for the next one.")
    case .throttled: tr("Too many attempts. Try again in %1 s.", detail)
    case .tooManyMisses: tr("Too many misses: the fingerprint is locked until you enter your password.")
    case .lockedOnRequest: tr("The fingerprint is locked until you enter your password.")
    case .damagedRecord:
      tr("The stored count of misses is damaged, so the fingerprint is locked until you enter your password.")
    case .dueAfterBoot: tr("Your password is required after a restart.")
    case .dueByAge where !detail.isEmpty: tr("Your password is required from time to time. Run: %1", detail)
    case .dueByAge: tr("Your password is required from time to time. Enter it now.")
    case .homeClosed: tr("Your password is required to open your home folder.")
    case .settingsNotUTF8: tr("Your password is required until the settings are saved as UTF-8. Run: whorl status")
    case .dueAfterChange where !detail.isEmpty: tr("Your password has changed. Run: %1", detail)
    case .dueAfterChange: tr("Your password has changed, so it is required once.")
    case .settingNotUnderstood: tr("Password required: %1", detail)
    case .passwordExpired: tr("Your password has expired. For the finger to work again, run: passwd")
    case .accountExpired: tr("This account has expired. Ask an administrator.")
    case .accountLocked: tr("This account is locked after too many wrong passwords. See: whorl doctor")
    case .accountRefused: tr("%1 refuses this account. Ask an administrator.", detail)
    case .newReader: tr("The reader was plugged in while you were away, so your password is required once.")
    case .noPrints: tr("No finger is enrolled. Run: whorl enroll")
    case .damagedPrints: tr("A stored print is unusable (%1). Run: whorl enroll", detail)
    case .printLost: tr("The reader no longer holds this print. Run: whorl enroll")
    case .printsForOtherReader: tr("Your fingers are enrolled on another reader. Plug it in, or run: whorl enroll")
    case .printsFromFork: tr("Your prints were made by another build of libfprint. Install that, or run: whorl enroll")
    case .noDaemon: tr("whorld is not running (%1). Run: whorl doctor", detail)
    case .daemonNotAnswering where !detail.isEmpty:
      tr("The helper %1 is not answering. Run: sudo systemctl restart whorld", detail)
    case .daemonNotAnswering: tr("whorld is not answering. Run: sudo systemctl restart whorld")
    case .untrustedDaemon: tr("The socket %1 belongs to another user, so it was not used.", detail)
    case .badMessage: tr("A message to or from whorld was not understood: %1.", detail)
    case .tooManyConnections: tr("You have too many connections to whorld (the limit is %1).", detail)
    case .noReader: tr("No fingerprint reader was found. Run: whorl doctor")
    case .readerError, .readerProtocol: tr("The fingerprint reader failed (%1).", detail)
    case .readerBusy: tr("Another program is using the fingerprint reader (%1). Run: whorl doctor", detail)
    case .readerHot: tr("The fingerprint reader is cooling down.")
    case .readerSlow: tr("The fingerprint reader did not start in time.")
    case .displaced: tr("The reader is in use by %1.", detail)
    case .lidShut: tr("The lid is shut. Open it to use the fingerprint reader.")
    case .asleep: tr("The computer is going to sleep.")
    case .inactiveSession: tr("Your session is not the one on the screen.")
    case .screenLocked where !detail.isEmpty: tr("%1 has locked the screen. Unlock it first.", detail)
    case .screenLocked: tr("The screen is locked. Unlock it first.")
    case .remote: tr("A remote login cannot use the fingerprint reader. Use your password.")
    case .background: tr("A background job cannot use the fingerprint reader. Run it in the foreground.")
    case .notAtSeat: tr("Only someone logged in at this computer's own screen can use the fingerprint reader.")
    case .presenceUnknown: tr("logind did not say who is at the computer (%1). Use your password.", detail)
    case .otherInvoker: tr("A finger cannot be used for another user's account. Use its password.")
    case .passwordRequired where isSwitchedOff:
      tr("The finger is switched off for this. To switch it on, run: whorl use %1 on", detail)
    case .passwordRequired: tr("This takes your password, not a finger.")
    case .storageFailure: tr("whorld cannot use its files (%1). Check the disk.", detail)
    case .passwordCheckBroken: tr("The password could not be checked (%1). Run: whorl doctor", detail)
    case .accountChanged: accountChangedMessage
    case .accountLookupSlow: tr("The system's list of accounts is not answering. Use your password.")
    case .notShown: tr("A finger serves a secret or a key only at a prompt on a terminal or in a window.")
    case .testScript: detail
    case .tooManyRequests: tr("This program has asked too often. Try again in a minute.")
    case .unknownCaller: tr("Whorl cannot tell which program is asking.")
    case .dialogCovered: tr("The reader is off until the prompt is in front.")
    case .passcodeNotSet:
      tr("This account has no password, or a locked one. Set one with passwd, or ask an administrator.")
    case .userCancel: tr("Cancelled.")
    case .userFallback: tr("Another way to sign in was chosen.")
    case .appCancel: tr("The program cancelled the request.")
    case .timedOut: tr("No finger was read in time.")
    case .readerGivenUp: tr("The reader has stopped waiting.")
    case .shutdown: tr("whorld is shutting down. Try again.")
    case .superseded: tr("A newer request took the place of this one.")
    case .screenOpened: tr("The screen was unlocked some other way.")
    case .unknownUser: tr("There is no user named “%1”.", detail)
    case .invalidUserName: tr("“%1” cannot be a user's name.", detail)
    case .notPermitted: tr("Only root may do that. Run it with sudo.")
    case .badRequest: tr("The request is not valid: %1.", detail)
    case .fingerNotEnrolled: tr("%1 is not enrolled. See: whorl list", detail)
    case .sensorFull: tr("The reader's storage is full. Delete a finger, or see what it holds: sudo whorl reader")
    case .duplicateFinger:
      tr("The reader holds this finger already. Delete it first, or use another. To see whose it is: sudo whorl reader")
    case .unsupported: tr("That is not supported: %1.", detail)
    case .noSimulator: tr("whorld was not started with --simulator.")
    case .nothingWaiting: tr("Nothing is waiting for a finger.")
    case .notInteractive where isAboutVault:
      tr("Your vault is closed. It needs its passphrase or your password once after a restart. Run: whorl vault open")
    case .notInteractive where detail.hasSameBytes(as: "whorl-agent"):
      tr("whorl-agent, which shows the prompt, is not running. Run: systemctl --user start whorl-agent")
    case .notInteractive where !detail.isEmpty: tr("The prompt's window failed, or was closed by force (%1).", detail)
    case .notInteractive: tr("There is no way to ask: no terminal and no desktop dialog, or prompts are not allowed.")
    case .emptyReason: tr("The reason for authenticating must not be empty.")
    case .invalidContext: tr("This authentication context has been invalidated.")
    case .itemNotFound: tr("There is no secret named “%1”.", detail)
    case .itemAmbiguous: tr("Several secrets have that name: %1. Only their program can tell them apart.", detail)
    case .itemExists: tr("There is a secret named “%1” already.", detail)
    case .itemDamaged: tr("The secret “%1” is damaged. Delete it and store it again.", detail)
    case .itemVoided: tr("The secret “%1” is void, because a finger was added or removed. Store it again.", detail)
    case .itemTooLarge where detail.hasSameBytes(as: String(Limits.itemNameBytes)):
      tr("The name is too long: the limit is %1 bytes.", detail)
    case .itemTooLarge: tr("Too large: the limit is %1 bytes.", detail)
    case .tooManyItems: tr("You have reached the limit of %1 secrets. Delete some first.", detail)
    case .proofMissing: tr("The secret “%1” needs authentication.", detail)
    case .vaultKeyUnavailable:
      tr("The vault's key is not available (%1). Nothing was changed. See: whorl vault --help", detail)
    case .tooManyDeleted:
      tr("There is no room to keep the old value, so nothing was changed. To make room, run: whorl secret purge --all")
    case .tpmCleared:
      tr("It is bound to a TPM that has been cleared, switched off or replaced. See: whorl status")
    case .keyNotFound: tr("There is no key named “%1”. See: whorl key list", detail)
    case .keyExists:
      tr(
        "There is a key named “%1” already, and a key is never replaced. Choose another name, or delete that one first.",
        detail)
    case .keyDamaged:
      tr("The file of the key “%1” is damaged. Restore it from a backup, or delete it and make a new one.", detail)
    case .keyVoided: tr("The key “%1” is void, because a finger was added or removed. Make a new one.", detail)
    case .tooManyKeys: tr("You have reached the limit of %1 keys. Delete some first.", detail)
    case .tpmFailure: tr("The TPM failed: %1.", detail)
    case .cryptoFailure: tr("OpenSSL's libcrypto is missing or has failed (%1).", detail)
    case .passkeysOff: tr("Passkeys are off. To switch them on, run: sudo whorl passkey enable")
    case .passkeyNotFound: tr("There is no such passkey on this computer (%1). See: whorl passkey list", detail)
    case .passkeyExcluded: tr("This computer has a passkey for that account at %1 already.", detail)
    case .passkeyForDiskOrLogin:
      tr("Whorl cannot open a disk or a login, since it is absent until you have logged in. Use a real security key.")
    case .codeNotSetUp: tr("One-time codes are not set up. Run: whorl otp")
    case .diskNotEncrypted:
      tr(
        "Whorl's files are not on a disk that is known to be encrypted, so a thief could get your password. To accept that, add --unencrypted-disk."
      )
    case .hashUnreadable:
      tr("This account's password hash cannot be read, so Whorl could not tell when the password changes.")
    case .passwordNotLocal: tr("The password that PAM accepted is not the one in this account's shadow entry.")
    }
  }

  /// The message for a refusal that came with `Reply.deleted`.
  package var leftOnSensorMessage: String {
    if cause == .printLost { return tr("The reader had already lost that print.") }
    return tr("The finger no longer works, but its print is still on the sensor. %1", message)
  }

  /// The message for `accountChanged`, whose detail is `STORED-NAME/PRESENT-NAME`. No user name holds a slash.
  private var accountChangedMessage: String {
    let names = detail.utf8.split(separator: UInt8(ascii: "/")).map { String(decoding: $0, as: UTF8.self).shellWord }
    return tr(
      "The stored fingers and secrets belong to an earlier account with this name or uid, and are not used. To hand them over, run: sudo whorl account move %1 %2. To delete them, run: sudo whorl account delete %1",
      names.first ?? "OLD", names.last ?? "NEW")
  }
}

extension Hint {
  /// What to tell the user, translated.
  public var message: String {
    switch self {
    case .tryAgain: tr("The scan was unclear. Try again.")
    case .swipeLonger: tr("The swipe was too short. Try again.")
    case .centreFinger: tr("Centre your finger on the reader.")
    case .liftFinger: tr("Lift your finger, then try again.")
    case .holdLonger: tr("Keep your finger on the reader a little longer.")
    }
  }
}

extension Finger {
  package var spokenName: String {
    switch self {
    case .leftThumb: tr("left thumb")
    case .leftIndex: tr("left index finger")
    case .leftMiddle: tr("left middle finger")
    case .leftRing: tr("left ring finger")
    case .leftLittle: tr("left little finger")
    case .rightThumb: tr("right thumb")
    case .rightIndex: tr("right index finger")
    case .rightMiddle: tr("right middle finger")
    case .rightRing: tr("right ring finger")
    case .rightLittle: tr("right little finger")
    }
  }
}

extension Progress {
  package var message: String {
    switch self {
    case .ready(nil, swipe: false): tr("Touch the fingerprint reader.")
    case .ready(nil, swipe: true): tr("Swipe a finger across the reader.")
    case .ready(let finger?, swipe: false): tr("Touch the reader with your %1.", finger.spokenName)
    case .ready(let finger?, swipe: true): tr("Swipe your %1 across the reader.", finger.spokenName)
    case .hint(let hint): hint.message
    case .miss(0): tr("No match.")
    case .miss(let triesLeft): tr("No match. Tries left: %1.", String(triesLeft))
    case .paused(let refusal): refusal.message
    case .stage(let done, let total): tr("Scan %1 of %2.", String(done), String(total))
    }
  }

  /// The message for a prompt that takes the password as well as a finger.
  package var messageBesidePassword: String {
    switch self {
    case .ready(nil, swipe: false): tr("Touch the fingerprint reader, or type your password.")
    case .ready(nil, swipe: true): tr("Swipe a finger across the reader, or type your password.")
    case .ready(let finger?, swipe: false):
      tr("Touch the reader with your %1, or type your password.", finger.spokenName)
    case .ready(let finger?, swipe: true): tr("Swipe your %1, or type your password.", finger.spokenName)
    case .hint, .miss, .paused, .stage: tr("%1 Your password works too.", message)
    }
  }
}

extension Question {
  /// The label of the field.
  package var label: String {
    switch style {
    case .password: tr("Password:")
    case .code: tr("One-time code:")
    case .hidden, .visible, .notice: topic?.text ?? text.printable()
    }
  }

  package var isSecret: Bool { style == .hidden || style == .password }
}

extension Question.Topic {
  package var text: String {
    switch self {
    case .vaultIsClosed: tr("Your secrets and keys need your password once after a restart.")
    case .vaultIsNew: tr("Your password will protect your secrets and keys, so it is needed once.")
    case .passwordHasChanged:
      tr("Your vault has an earlier password: the one before the change, or from when its backup was made.")
    case .passphraseIsNeeded:
      tr("Your login has no password that is known to stay the same, so your vault needs a passphrase.")
    case .passphrasesDiffer: tr("The two passphrases differ.")
    case .previousPassword: tr("Previous password:")
    case .passphrase: tr("The vault's passphrase:")
    case .newPassphrase: tr("A new passphrase for the vault:")
    case .newPassphraseAgain: tr("The same passphrase again:")
    case .setAsidePassword: tr("The password or passphrase of the vault that was set aside:")
    case .acceptLosses: tr("Go on?")
    }
  }
}

extension WireError {
  package var message: String {
    switch self {
    case .truncated: tr("it ends too soon")
    case .tooLarge: tr("it is longer than %1 bytes", String(Limits.messageBytes))
    case .unknownValue: tr("it holds an unknown value")
    case .invalidText: tr("it holds text that is not UTF-8")
    case .unsupportedVersion(1): tr("this program was built with Whorl 0.1's library, and has to be rebuilt")
    case .unsupportedVersion(let version): tr("it is of version %1, which is not known here", String(version))
    }
  }
}
