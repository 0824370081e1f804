import WhorlWire

/// The names of the rules on the command line.
extension AccessRule {
  /// The rule's name. Two rules are not in `named`, because only the Apple-compatible API can choose them.
  package var name: String {
    Self.named.first { $0.1 == self }?.0
      ?? (needsBoth ? "biometry-current-set-and-passcode" : "biometry-current-set-or-passcode")
  }

  /// The rule in plain words.
  package var title: String {
    switch self {
    case .unrestricted: tr("no prompt")
    case .passcode: tr("password")
    case .biometryAny, .biometryCurrentSet: tr("finger only")
    default: needsBoth ? tr("finger and password") : tr("finger or password")
    }
  }
}

/// Says if a secret, a key or a passkey can still be used, and if not, why. The raw value is for JSON.
package enum Usability: String {
  case ok, void, damaged, lost

  package init(_ item: ItemInfo) { self = item.isLost ? .lost : Usability(item.state, alternatives: item.alternatives) }

  package init(_ key: KeyInfo) { self = key.isLost ? .lost : Usability(key.state, alternatives: key.alternatives) }

  package init(_ passkey: PasskeyInfo) { self = passkey.isDamaged ? .damaged : passkey.isLost ? .lost : .ok }

  private init(_ state: ItemInfo.State, alternatives: [Factors]) {
    self = state == .damaged ? .damaged : alternatives.isEmpty ? .void : .ok
  }

  /// What to know before deleting it.
  package var caution: String? {
    self == .lost ? tr("If the firmware has only switched the TPM off, switching it on brings this back.") : nil
  }

  /// The note and the caution, for a row that has room for both.
  package var remarks: [String] { [note, caution].compactMap { $0 } }

  package var note: String? {
    switch self {
    case .ok: nil
    case .void: tr("void: the fingers have changed")
    case .damaged: tr("damaged")
    case .lost: tr("lost with its TPM")
    }
  }
}
