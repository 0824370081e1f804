/// The things that a user can prove.
package struct Factors: OptionSet, Sendable, WireValue {
  package let rawValue: UInt8
  package init(rawValue: UInt8) { self.rawValue = rawValue }

  package static let finger = Factors(rawValue: 1)
  package static let passcode = Factors(rawValue: 2)
  package static let code = Factors(rawValue: 4)
}

/// What has to be proven before the daemon releases or changes a keychain item.
public struct AccessRule: Sendable, Equatable {
  package enum Fingers: UInt8, Sendable, WireValue { case none, any, currentSet }

  package var fingers: Fingers
  package var passcode: Bool
  /// If the rule names both fingers and the passcode: true means that it takes both, and false that either will do.
  package var needsBoth: Bool

  package init(fingers: Fingers, passcode: Bool, needsBoth: Bool = false) {
    self.fingers = fingers
    self.passcode = passcode
    self.needsBoth = needsBoth && passcode && fingers != .none
  }

  /// Any program of the user's may read the item, with no prompt.
  public static let unrestricted = AccessRule(fingers: .none, passcode: false)
  /// A finger. Adding or removing any finger voids the item for good.
  public static let biometryCurrentSet = AccessRule(fingers: .currentSet, passcode: false)
  /// Any finger that is enrolled at the time of reading.
  public static let biometryAny = AccessRule(fingers: .any, passcode: false)
  /// The user's password.
  public static let passcode = AccessRule(fingers: .none, passcode: true)
  /// A finger or the user's password.
  public static let userPresence = AccessRule(fingers: .any, passcode: true)
  /// A finger and the user's password.
  public static let biometryAndPasscode = AccessRule(fingers: .any, passcode: true, needsBoth: true)

  /// The rules' names, on the command line and on the bus.
  package static var named: [(String, AccessRule)] {
    [
      ("user-presence", .userPresence), ("biometry-current-set", .biometryCurrentSet), ("biometry-any", .biometryAny),
      ("passcode", .passcode), ("biometry-and-passcode", .biometryAndPasscode), ("none", .unrestricted),
    ]
  }

  /// True if the password alone cannot satisfy the rule.
  package var needsFinger: Bool { alternatives(fingersChanged: false).allSatisfy { $0.contains(.finger) } }

  /// The sets of factors that satisfy the rule; any one of them will do.
  package func alternatives(fingersChanged: Bool) -> [Factors] {
    let fingerCounts = fingers == .any || (fingers == .currentSet && !fingersChanged)
    if fingers == .none { return [passcode ? .passcode : []] }
    if needsBoth { return fingerCounts ? [[.finger, .passcode]] : [] }
    return (fingerCounts ? [.finger] : []) + (passcode ? [.passcode] : [])
  }
}

extension AccessRule: WireRecord {
  package init(fields: inout WireReader) throws(WireError) {
    self.init(fingers: try fields.next(), passcode: try fields.next(), needsBoth: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(fingers).put(passcode).put(needsBoth) }
}

package struct ItemName: Sendable, WireRecord {
  /// The service under which git-credential-whorl stores.
  package static var gitService: String { "git" }
  /// The service under which pinentry-whorl stores. The account is the key's keygrip, and the variant names its owner.
  package static var gpgService: String { "gpg" }

  /// What the services of a Flatpak's secrets begin with. An id has no slash, so no app's prefix begins another's.
  package static func servicePrefix(ofFlatpak id: String) -> String { "flatpak:" + id + "/" }

  package var service: String
  package var account: String
  /// Tells apart items that share a service and an account, in words such as `group=team synchronizable`. Most items
  /// have an empty variant. In a request, nil means the item with an empty variant, or else the only item with that
  /// service and account.
  package var variant: String?

  package init(service: String, account: String, variant: String? = nil) {
    self.service = service
    self.account = account
    self.variant = variant
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(service: try fields.next(), account: try fields.next(), variant: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(service).put(account).put(variant) }

  package var text: String {
    let name = service.isEmpty ? account : service + "/" + account
    guard let variant, !variant.isEmpty else { return name }
    return name + " (" + variant + ")"
  }

  /// Bytes that are equal only for two names of the same item. Compare these and not the strings, because Swift counts
  /// strings as equal even if their accents are encoded differently.
  package var identity: [UInt8] {
    Array(WireWriter(SecretBytes(locked: false)).put(service).put(account).put(variant ?? "").bytes)
  }
}

/// All of an item but its value. The user's programs may read this much without a prompt.
package struct ItemInfo: Sendable, WireRecord {
  package enum State: UInt8, Sendable, WireValue { case intact, fingersChanged, damaged }

  package var name: ItemName
  package var rule: AccessRule
  /// Bytes that the client stores with the item. The daemon looks inside them only for `isBoundToDevice`.
  package var attributes: [UInt8] = []
  /// In seconds since 1970. The daemon sets `created`, `modified` and `state`.
  package var created: Int64 = 0
  package var modified: Int64 = 0
  /// The item's number in its user's `StorageOrder`.
  package var sequence: Int64 = 0
  package var state = State.intact
  /// True if the item is bound to a TPM that has been cleared, or that is not in this computer. Its state is then
  /// `damaged`.
  package var isLost = false

  package init(name: ItemName, rule: AccessRule) {
    self.name = name
    self.rule = rule
  }

  package init(fields: inout WireReader) throws(WireError) {
    name = try fields.next()
    rule = try fields.next()
    attributes = try fields.next()
    created = try fields.next()
    modified = try fields.next()
    sequence = try fields.next()
    state = try fields.next()
    if !fields.isAtEnd { isLost = try fields.next() }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(name).put(rule).put(attributes).put(created).put(modified).put(sequence).put(state).put(isLost)
  }

  package func checkSizes(with value: SecretBytes?) throws(Refusal) {
    let sizes = [
      (value?.count ?? 0, Limits.itemBytes), (attributes.count, Limits.itemAttributeBytes),
      (name.service.utf8.count, Limits.itemNameBytes), (name.account.utf8.count, Limits.itemNameBytes),
      (name.variant?.utf8.count ?? 0, 4 * Limits.itemNameBytes),
    ]
    if let (_, limit) = sizes.first(where: { $0 > $1 }) { throw Refusal(.itemTooLarge, String(limit)) }
  }

  /// True if the item has one of Apple's `…ThisDeviceOnly` accessibilities, in the JSON that the `SecItem` calls write
  /// to `attributes`.
  package var isBoundToDevice: Bool {
    ["aku", "cku", "dku", "akpu"].contains { code in
      let entry = Array((#""pdmn":{"text":{"_0":""# + code + "\"").utf8)
      return attributes.indices.contains { attributes[$0...].starts(with: entry) }
    }
  }

  package var mayBeExported: Bool { state == .intact && rule.fingers != .currentSet && !isBoundToDevice }

  /// The sets of factors that release the item; any one will do. Empty if the item can never be read again.
  package var alternatives: [Factors] { isLost ? [] : rule.alternatives(fingersChanged: state == .fingersChanged) }
  package var isUsable: Bool { state != .damaged && !alternatives.isEmpty }
}

/// A whole item, as it is exported and imported.
package struct WholeItem: Sendable, WireRecord {
  package let info: ItemInfo
  package let value: SecretBytes

  package init(_ info: ItemInfo, value: SecretBytes) {
    self.info = info
    self.value = value
  }

  package init(fields: inout WireReader) throws(WireError) { self.init(try fields.next(), value: try fields.next()) }
  package func writeFields(to writer: WireWriter) { writer.put(info).put(value) }

  /// An upper bound on the bytes that the item takes in a message.
  package var size: Int { value.count + info.attributes.count + info.name.text.utf8.count + 100 }
}
