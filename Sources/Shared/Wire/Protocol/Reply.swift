/// The result of a request that was not refused.
package enum Reply: Sendable, WireRecord {
  case done
  /// Names the finger, if one matched during this request.
  case authenticated(Finger?)
  case status(Status)
  case fingers([Finger])
  /// The deleted fingers have stopped working. If a print is still on the sensor, `leftOnSensor` says why.
  case deleted(leftOnSensor: Refusal?)
  case readers([ReaderReport])
  case item(ItemInfo, value: SecretBytes?)
  /// One page of a listing. `next` is the cursor for the following page, and nil on the last page.
  case items([ItemInfo], next: String?)
  case wholeItems([WholeItem], next: String?)
  case accounts([AccountReport], next: String?)
  case keyring(KeyringState)
  case keys([KeyInfo], next: String?)
  /// A signature, or a shared secret.
  case keyResult(SecretBytes)
  case passkeys([PasskeyInfo], next: String?)
  case passkeyResponse(PasskeyResponse)
  case problems([String])
  case vault(VaultReport)
  case deletedItems([DeletedItem], next: String?)
  /// `passedOver` holds the indices, in the batch, of the items that were not imported because a secret of that name
  /// exists.
  case imported(passedOver: [Int])
  /// How many things were recovered or erased.
  case count(Int)
  case purpose(Purpose)
  case history([HistoryEntry], next: String?)
  case uses([UseReport])

  package init(fields: inout WireReader) throws(WireError) {
    switch try fields.tag() {
    case 1: self = .done
    case 2: self = .authenticated(try fields.next())
    case 3: self = .status(try fields.next())
    case 4: self = .fingers(try fields.next())
    case 5: self = .deleted(leftOnSensor: try fields.next())
    case 6: self = .readers(try fields.next())
    case 7: self = .item(try fields.next(), value: try fields.next())
    case 8: self = .items(try fields.next(), next: try fields.next())
    case 9: self = .accounts(try fields.next(), next: try fields.next())
    case 10: self = .keyring(try fields.next())
    case 11: self = .wholeItems(try fields.next(), next: try fields.next())
    case 12: self = .keys(try fields.next(), next: try fields.next())
    case 13: self = .keyResult(try fields.next())
    case 14: self = .passkeys(try fields.next(), next: try fields.next())
    case 15: self = .passkeyResponse(try fields.next())
    case 16: self = .problems(try fields.next())
    case 17: self = .vault(try fields.next())
    case 18: self = .deletedItems(try fields.next(), next: try fields.next())
    case 19: self = .imported(passedOver: try fields.next())
    case 20: self = .count(try fields.next())
    case 21: self = .purpose(try fields.next())
    case 22: self = .history(try fields.next(), next: try fields.next())
    case 23: self = .uses(try fields.next())
    default: throw .unknownValue
    }
  }

  package func writeFields(to writer: WireWriter) {
    switch self {
    case .done: writer.tag(1)
    case .authenticated(let finger): writer.tag(2).put(finger)
    case .status(let status): writer.tag(3).put(status)
    case .fingers(let fingers): writer.tag(4).put(fingers)
    case .deleted(let problem): writer.tag(5).put(problem)
    case .readers(let readers): writer.tag(6).put(readers)
    case .item(let info, let value): writer.tag(7).put(info).put(value)
    case .items(let infos, let next): writer.tag(8).put(infos).put(next)
    case .accounts(let accounts, let next): writer.tag(9).put(accounts).put(next)
    case .keyring(let state): writer.tag(10).put(state)
    case .wholeItems(let items, let next): writer.tag(11).put(items).put(next)
    case .keys(let keys, let next): writer.tag(12).put(keys).put(next)
    case .keyResult(let result): writer.tag(13).put(result)
    case .passkeys(let passkeys, let next): writer.tag(14).put(passkeys).put(next)
    case .passkeyResponse(let response): writer.tag(15).put(response)
    case .problems(let lines): writer.tag(16).put(lines)
    case .vault(let report): writer.tag(17).put(report)
    case .deletedItems(let items, let next): writer.tag(18).put(items).put(next)
    case .imported(let passedOver): writer.tag(19).put(passedOver)
    case .count(let count): writer.tag(20).put(count)
    case .purpose(let purpose): writer.tag(21).put(purpose)
    case .history(let entries, let next): writer.tag(22).put(entries).put(next)
    case .uses(let reports): writer.tag(23).put(reports)
    }
  }
}

/// Whether a login by finger would open the user's keyring.
package enum KeyringState: UInt8, Sendable, WireValue {
  case off, ready
  /// The password has changed, so the kept one has been dropped.
  case passwordChanged
  /// A finger has been added without the user's password, and does not open the keyring. The other fingers still do.
  case fingerAdded
}

package struct Status: Sendable, WireRecord {
  package var user = ""
  /// The reader that this user's scans go to.
  package var reader: String?
  package var fingers: [Finger] = []
  package var missesLeft = 0
  /// Why the biometrics-only policy could not succeed now.
  package var biometrics: Refusal?
  /// Why the biometrics-or-passcode policy could not succeed now.
  package var biometricsOrPasscode: Refusal?
  /// A token that changes whenever a finger is added or removed. Empty if the user has no prints.
  package var domainState: [UInt8] = []
  /// Why fprintd's interface is not offered.
  package var busProblem: String?
  /// Wrong lines of the configuration, damaged prints, and the like.
  package var warnings: [String] = []

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    user = try fields.next()
    reader = try fields.next()
    fingers = try fields.next()
    missesLeft = try fields.next()
    biometrics = try fields.next()
    biometricsOrPasscode = try fields.next()
    domainState = try fields.next()
    busProblem = try fields.next()
    // One byte is unused.
    _ = try fields.tag()
    warnings = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(user).put(reader).put(fingers).put(missesLeft).put(biometrics).put(biometricsOrPasscode)
    writer.put(domainState).put(busProblem).tag(0).put(warnings)
  }
}

package struct ReaderReport: Sendable, WireRecord {
  /// `DRIVER/DEVICE-ID`, as in the store.
  package var id = ""
  package var name = ""
  package var canIdentify = false
  package var hasStorage = false
  /// `USER/FINGER` for each print that the caller may know of.
  package var prints: [String] = []
  /// The entries of `prints` that the sensor has lost.
  package var lost: [String] = []
  /// How many prints only the sensor has; nil if it cannot list them.
  package var strays: Int?
  package var problem: Refusal?
  /// True if the setting `reader` names this reader.
  package var isPreferred = false
  package var isUnderShutLid = false

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    id = try fields.next()
    name = try fields.next()
    canIdentify = try fields.next()
    hasStorage = try fields.next()
    prints = try fields.next()
    lost = try fields.next()
    strays = try fields.next()
    problem = try fields.next()
    isPreferred = try fields.next()
    isUnderShutLid = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(id).put(name).put(canIdentify).put(hasStorage).put(prints).put(lost).put(strays).put(problem)
    writer.put(isPreferred).put(isUnderShutLid)
  }
}

/// What the daemon stores under one user name, and whether that name still belongs to the account that stored it.
package struct AccountReport: Sendable, WireRecord {
  package enum State: UInt8, Sendable, WireValue {
    case inUse
    /// No account has the name now.
    case noAccount
    /// The account of that name has another uid, or the record of its uid is damaged.
    case otherAccount
    /// The account was deleted, and userdel has had its data set aside.
    case deleted
    /// A move to or from this name was interrupted.
    case unfinished
  }

  package var name = ""
  package var uid: UInt32?
  package var state = State.inUse
  package var fingers = 0
  package var secrets = 0
  /// Signing keys and passkeys.
  package var keys = 0

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    name = try fields.next()
    uid = try fields.next()
    state = try fields.next()
    fingers = try fields.next()
    secrets = try fields.next()
    keys = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(name).put(uid).put(state).put(fingers).put(secrets).put(keys)
  }
}
