/// What can be asked of the daemon, with its object. The reply is `done` unless another is named.
package enum Operation: Sendable, WireRecord {
  /// Replies `authenticated`.
  case authenticate(Challenge)
  /// Hands over a password that a host's PAM stack has accepted, so that it can lift the lockout.
  case relayPassword(SecretBytes)
  /// Reports that a host's PAM stack has changed the password, so that the vault opens with the new one.
  case passwordChanged(old: SecretBytes, new: SecretBytes)
  case lock
  case unlock

  /// Replies `status`.
  case status
  /// Replies `problems`.
  case listProblems
  /// Ends with the refusal `screenLocked` when the user's screen locks.
  case awaitScreenLock
  /// Sends `Event.scan` whenever a scan of the user's starts or ends, until it is cancelled.
  case watchScans
  case cancelScan(id: Int64)
  /// Replies `purpose`, for the user's open dialog that has this token. If that offers several accounts, this also
  /// picks the one with this index.
  case describeDialog(token: Int64, account: Int)
  /// Answers `Event.promptWanted`. The dialog of the request with this token then runs on this connection, and this
  /// exchange ends as that request does. Its result goes to its own client alone.
  case showPrompt(token: Int64)

  /// Replies `history`, the newest entry first.
  case listHistory(after: String)
  /// Replies `uses`.
  case listUses
  case setUse(Use, isOn: Bool)

  /// Replies `fingers`.
  case listFingers
  case enroll(Finger)
  /// Deletes one finger, or every finger for nil. Replies `deleted`.
  case deleteFingers(Finger?)

  /// Replies `readers`. `lookingInside` also lists the prints that each sensor stores. That opens the sensor, and is
  /// done only for root.
  case listReaders(lookingInside: Bool)
  /// fprintd's `Claim`, which opens a reader if a scan could start on it.
  case claimReader
  case tidySensor(reader: String, SensorTidying)
  case simulate(SimulatorAction, Finger?)

  /// Replies `items`. `named` limits the list to the variants of that service and account.
  /// Without `askingTPM`, the TPM's earlier answer says which are lost.
  case listSecrets(after: String, named: ItemName? = nil, askingTPM: Bool = false)
  /// Replies `item`, with no value.
  case describeSecret(ItemName)
  /// Replies `item`.
  case readSecret(ItemName)
  /// Stores a secret. To replace a guarded secret with one that has another rule, the user must satisfy the old rule.
  case storeSecret(ItemInfo, value: SecretBytes, replacing: Bool)
  /// Changes a secret's description, and its value unless `value` is nil.
  case updateSecret(ItemName, to: ItemInfo, value: SecretBytes?)
  case deleteSecret(ItemName)
  /// Deletes the secret only if it has this value, apart from line breaks at its end.
  case deleteSecretIfEqual(ItemName, value: SecretBytes)
  /// Replies `deletedItems`.
  case listDeletedSecrets(after: String)
  /// Brings back a deleted or replaced version, under its rule. A nil version means the newest.
  case restoreSecret(ItemName, version: Int?)
  /// Erases the kept versions of one secret, or of all secrets for nil. Replies `count`.
  case purgeDeletedSecrets(ItemName?)
  /// Replies `wholeItems`: the secrets that may leave the machine and that the password releases. `withFinger` adds
  /// those that take a finger.
  case exportSecrets(after: String, withFinger: Bool)
  /// Stores items with their dates. Unless `replacing`, it passes over those whose names are taken. Replies
  /// `imported`.
  case importSecrets([WholeItem], replacing: Bool)

  /// Replies `vault`.
  case describeVault
  /// Opens the vault, asking for its password or passphrase. Does nothing if the vault is open.
  case openVault
  /// Sets a closed vault aside, and starts a new one.
  case resetVault
  /// Asks for the password of a vault that was set aside, and moves what it holds into the vault in use. Replies
  /// `count`.
  case recoverVault
  case setVaultPassphrase

  /// Replies `keys`, in order of name. With `askingTPM`, those that the TPM has lost are marked.
  case listKeys(after: String, onlyThisProgram: Bool, askingTPM: Bool)
  /// Replies `keys`, with the new key. An existing key is never replaced.
  case createKey(KeyInfo)
  /// Replies `keyResult`.
  case useKey(KeyRequest)
  case deleteKey(String)

  /// Replies `passkeys`.
  case listPasskeys(after: String)
  /// Deletes the passkey with this `PasskeyInfo.name`, or every passkey for nil.
  case deletePasskey(String?)
  /// Replies `passkeyResponse`.
  case registerPasskey(PasskeyRegistration)
  /// Replies `passkeyResponse`.
  case signInWithPasskey(PasskeySignIn)
  /// Replies `keyResult`: the public key for which a client encrypts its `EncryptedSalts`.
  case passkeyAgreementKey

  /// Refused unless one-time codes are set up.
  case checkCodesAreSetUp
  /// Sends `Event.codeKey`, and asks for a code that was made from that key.
  case setUpCodes
  case removeCodes

  /// Replies `keyring`.
  case describeKeyring
  /// Asks for the login password, and keeps it to open the keyring after a login by finger.
  case enableKeyring(allowingUnencryptedDisk: Bool)
  case disableKeyring

  /// Replies `accounts`.
  case listAccounts(after: String)
  case moveAccount(from: String, to: String)
  case deleteAccount(String)

  package init(fields: inout WireReader) throws(WireError) {
    switch try fields.tag() {
    case 1: self = .authenticate(try fields.next())
    case 2: self = .relayPassword(try fields.next())
    case 3: self = .lock
    case 4: self = .unlock
    case 5: self = .status
    case 6: self = .awaitScreenLock
    case 7: self = .listFingers
    case 8: self = .enroll(try fields.next())
    case 9: self = .deleteFingers(try fields.next())
    case 10: self = .listReaders(lookingInside: try fields.next())
    case 11: self = .claimReader
    case 12: self = .tidySensor(reader: try fields.next(), try fields.next())
    case 13: self = .simulate(try fields.next(), try fields.next())
    case 14:
      self = .listSecrets(
        after: try fields.next(), named: try fields.next(), askingTPM: fields.isAtEnd ? false : try fields.next())
    case 15: self = .describeSecret(try fields.next())
    case 16: self = .readSecret(try fields.next())
    case 17: self = .storeSecret(try fields.next(), value: try fields.next(), replacing: try fields.next())
    case 18: self = .updateSecret(try fields.next(), to: try fields.next(), value: try fields.next())
    case 19: self = .deleteSecret(try fields.next())
    case 20: self = .checkCodesAreSetUp
    case 21: self = .setUpCodes
    case 22: self = .removeCodes
    case 23: self = .listAccounts(after: try fields.next())
    case 24: self = .moveAccount(from: try fields.next(), to: try fields.next())
    case 25: self = .deleteAccount(try fields.next())
    case 26: self = .describeKeyring
    case 27: self = .enableKeyring(allowingUnencryptedDisk: try fields.next())
    case 28: self = .disableKeyring
    case 29: self = .exportSecrets(after: try fields.next(), withFinger: try fields.next())
    case 30: self = .importSecrets(try fields.next(), replacing: try fields.next())
    case 31: self = .watchScans
    case 32: self = .cancelScan(id: try fields.next())
    case 33:
      self = .listKeys(
        after: try fields.next(), onlyThisProgram: try fields.next(),
        askingTPM: fields.isAtEnd ? false : try fields.next())
    case 34: self = .createKey(try fields.next())
    case 35: self = .useKey(try fields.next())
    case 36: self = .deleteKey(try fields.next())
    case 37: self = .listPasskeys(after: try fields.next())
    case 38: self = .deletePasskey(try fields.next())
    case 39: self = .registerPasskey(try fields.next())
    case 40: self = .signInWithPasskey(try fields.next())
    case 41: self = .passkeyAgreementKey
    case 42: self = .listProblems
    case 43: self = .passwordChanged(old: try fields.next(), new: try fields.next())
    case 44: self = .deleteSecretIfEqual(try fields.next(), value: try fields.next())
    case 45: self = .listDeletedSecrets(after: try fields.next())
    case 46: self = .restoreSecret(try fields.next(), version: try fields.next())
    case 47: self = .purgeDeletedSecrets(try fields.next())
    case 48: self = .describeVault
    case 49: self = .openVault
    case 50: self = .resetVault
    case 51: self = .recoverVault
    case 52: self = .setVaultPassphrase
    case 53: self = .describeDialog(token: try fields.next(), account: try fields.next())
    case 54: self = .listHistory(after: try fields.next())
    case 55: self = .listUses
    case 56: self = .setUse(try fields.next(), isOn: try fields.next())
    case 57: self = .showPrompt(token: try fields.next())
    default: throw .unknownValue
    }
  }

  package func writeFields(to writer: WireWriter) {
    switch self {
    case .authenticate(let challenge): writer.tag(1).put(challenge)
    case .relayPassword(let password): writer.tag(2).put(password)
    case .lock: writer.tag(3)
    case .unlock: writer.tag(4)
    case .status: writer.tag(5)
    case .awaitScreenLock: writer.tag(6)
    case .listFingers: writer.tag(7)
    case .enroll(let finger): writer.tag(8).put(finger)
    case .deleteFingers(let finger): writer.tag(9).put(finger)
    case .listReaders(let lookingInside): writer.tag(10).put(lookingInside)
    case .claimReader: writer.tag(11)
    case .tidySensor(let reader, let tidying): writer.tag(12).put(reader).put(tidying)
    case .simulate(let action, let finger): writer.tag(13).put(action).put(finger)
    case .listSecrets(let cursor, let name, let askingTPM): writer.tag(14).put(cursor).put(name).put(askingTPM)
    case .describeSecret(let name): writer.tag(15).put(name)
    case .readSecret(let name): writer.tag(16).put(name)
    case .storeSecret(let info, let value, let replacing): writer.tag(17).put(info).put(value).put(replacing)
    case .updateSecret(let name, let info, let value): writer.tag(18).put(name).put(info).put(value)
    case .deleteSecret(let name): writer.tag(19).put(name)
    case .checkCodesAreSetUp: writer.tag(20)
    case .setUpCodes: writer.tag(21)
    case .removeCodes: writer.tag(22)
    case .listAccounts(let cursor): writer.tag(23).put(cursor)
    case .moveAccount(let old, let new): writer.tag(24).put(old).put(new)
    case .deleteAccount(let name): writer.tag(25).put(name)
    case .describeKeyring: writer.tag(26)
    case .enableKeyring(let allowingUnencryptedDisk): writer.tag(27).put(allowingUnencryptedDisk)
    case .disableKeyring: writer.tag(28)
    case .exportSecrets(let cursor, let withFinger): writer.tag(29).put(cursor).put(withFinger)
    case .importSecrets(let items, let replacing): writer.tag(30).put(items).put(replacing)
    case .watchScans: writer.tag(31)
    case .cancelScan(let id): writer.tag(32).put(id)
    case .listKeys(let cursor, let onlyThisProgram, let askingTPM):
      writer.tag(33).put(cursor).put(onlyThisProgram).put(askingTPM)
    case .createKey(let info): writer.tag(34).put(info)
    case .useKey(let request): writer.tag(35).put(request)
    case .deleteKey(let name): writer.tag(36).put(name)
    case .listPasskeys(let cursor): writer.tag(37).put(cursor)
    case .deletePasskey(let name): writer.tag(38).put(name)
    case .registerPasskey(let registration): writer.tag(39).put(registration)
    case .signInWithPasskey(let signIn): writer.tag(40).put(signIn)
    case .passkeyAgreementKey: writer.tag(41)
    case .listProblems: writer.tag(42)
    case .passwordChanged(let old, let new): writer.tag(43).put(old).put(new)
    case .deleteSecretIfEqual(let name, let value): writer.tag(44).put(name).put(value)
    case .listDeletedSecrets(let cursor): writer.tag(45).put(cursor)
    case .restoreSecret(let name, let version): writer.tag(46).put(name).put(version)
    case .purgeDeletedSecrets(let name): writer.tag(47).put(name)
    case .describeVault: writer.tag(48)
    case .openVault: writer.tag(49)
    case .resetVault: writer.tag(50)
    case .recoverVault: writer.tag(51)
    case .setVaultPassphrase: writer.tag(52)
    case .describeDialog(let token, let account): writer.tag(53).put(token).put(account)
    case .listHistory(let cursor): writer.tag(54).put(cursor)
    case .listUses: writer.tag(55)
    case .setUse(let use, let isOn): writer.tag(56).put(use).put(isOn)
    case .showPrompt(let token): writer.tag(57).put(token)
    }
  }
}

/// What a caller wants the user to prove.
package struct Challenge: Sendable, WireRecord {
  /// Any one of these sets of factors will do.
  package let alternatives: [Factors]
  /// True if what was proven earlier on this connection counts. This implements Apple's `LAContext`.
  package let acceptsEarlierProofs: Bool
  /// For how many milliseconds a finger that unlocked the screen counts as a proof. This implements Apple's
  /// `touchIDAuthenticationAllowableReuseDuration`.
  package let screenUnlockReuse: Int
  /// True if the host asks for the user's kept password after a match, to hand it on to a keyring.
  package var wantsLoginPassword = false

  package init(_ alternatives: [Factors], acceptsEarlierProofs: Bool = false, screenUnlockReuse: Int = 0) {
    self.alternatives = alternatives
    self.acceptsEarlierProofs = acceptsEarlierProofs
    self.screenUnlockReuse = screenUnlockReuse
  }

  /// A touch, made for this very request.
  package static var finger: Challenge { Challenge([.finger]) }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(try fields.next(), acceptsEarlierProofs: try fields.next(), screenUnlockReuse: try fields.next())
    wantsLoginPassword = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(alternatives).put(acceptsEarlierProofs).put(screenUnlockReuse).put(wantsLoginPassword)
  }
}

package enum SensorTidying: UInt8, Sendable, WireValue {
  /// Deletes the prints that only the sensor has, and the files whose print the sensor has lost.
  case prune
  case clear
}

package enum SimulatorAction: UInt8, Sendable, CaseIterable, WireValue {
  case enrol, unenrol, match, miss, poorScan, error, unplug, plug
}
