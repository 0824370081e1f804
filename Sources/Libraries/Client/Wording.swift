import WhorlSystem
import WhorlWire

extension Purpose {
  /// What is asked for, as one plain sentence.
  package var sentence: String {
    let object = shownObject.printable(limit: 255)
    return switch action {
    case .authenticate, .other: tr("Confirm that it is you")
    case .enroll: tr("Add a finger")
    case .readSecret: gpgKey.map { tr("Unlock the gpg key %1", $0) } ?? tr("Use the secret %1", object)
    case .changeSecret: tr("Change the secret %1", object)
    case .restoreSecret: tr("Restore the secret %1", object)
    case .openVault: tr("Open your secrets and keys")
    case .exportSecrets: tr("Export all secrets")
    case .sign where hasAgentsClaim: claim.printable()
    case .sign: tr("Sign with the key %1", object)
    case .agree: tr("Make a shared secret with the key %1", object)
    case .deleteKey: tr("Delete the key %1", object)
    case .registerPasskey: tr("Make a passkey for %1 as %2", object, account ?? "")
    case .signInWithPasskey:
      account.map { tr("Sign in to %1 as %2", object, $0) }
        ?? tr("Tell %1 that you have no passkey for it here", object)
    case .chooseAuthenticator: tr("Choose this computer as the security key")
    case .deletePasskeys: object.isEmpty ? tr("Delete all passkeys") : tr("Delete a passkey")
    }
  }

  /// What `sentence` leaves out: the key, its reuse time, and what is only the program's word.
  package var details: [String] {
    var lines: [String] = []
    if hasAgentsClaim { lines.append(tr("With the key “%1”", object)) }
    if reuseSeconds > 0, action == .readSecret {
      lines.append(
        tr("This git command, and what it runs, then gets it without asking for %1 s.", String(reuseSeconds)))
    } else if reuseSeconds > 0 {
      lines.append(tr("The key then signs without asking for %1 s.", String(reuseSeconds)))
    }
    if !hasAgentsClaim, let claimText { lines.append(claimText) }
    return lines
  }

  /// True for a passkey's request, which reaches whorl-agent through a device that does not say who wrote to it.
  package var isFromUnknownProgram: Bool {
    isThroughAgent && [.registerPasskey, .signInWithPasskey, .chooseAuthenticator].contains(action)
  }

  /// A secret of `whorl secret`, or of the Flatpak that asks, goes by the name that it was given, without Whorl's prefix.
  private var shownObject: String {
    let isSecret = [.readSecret, .changeSecret, .restoreSecret].contains(action)
    let prefixes = ["whorl/"] + (flatpakID.map { [ItemName.servicePrefix(ofFlatpak: $0)] } ?? [])
    guard isSecret, let prefix = prefixes.first(where: object.hasPrefix) else { return object }
    return String(object.dropFirst(prefix.count))
  }

  /// The key's owner, if the object is a passphrase that pinentry-whorl keeps, as `gpg/KEYGRIP (OWNER)`.
  private var gpgKey: String? {
    guard object.hasPrefix(ItemName.gpgService + "/"), object.hasSuffix(")"), let start = object.firstIndex(of: "(")
    else { return nil }
    return String(object[start...].dropFirst().dropLast()).printable(limit: 255)
  }

  private var hasAgentsClaim: Bool { action == .sign && isThroughAgent && !claim.isEmpty }
}

extension HistoryEntry {
  /// What was asked for.
  package var sentence: String {
    if service == "whorl-lock-screen" { return tr("Unlock the screen") }
    if purpose.action == .authenticate, !service.isEmpty, service != "(bus)" {
      return tr("Authenticate for %1", service)
    }
    guard purpose.action == .other else { return purpose.sentence }
    return (operation.prefix(1).uppercased() + operation.dropFirst()).printable()
  }

  /// How the request ended, and by which factor.
  package var verdict: String {
    guard operation != Self.damageNotice else { return tr("earlier entries may be missing or wrong") }
    let words = [(Factors.finger, tr("finger")), (.passcode, tr("password")), (.code, tr("code"))]
    let given = words.filter { factors.contains($0.0) }.map(\.1).joined(separator: " + ")
    var parts: [String]
    switch refusal?.outcome {
    case nil: parts = [given.isEmpty ? tr("approved by an earlier proof") : tr("approved by %1", given)]
    case .userCancel, .userFallback, .appCancel, .systemCancel: parts = [tr("cancelled")]
    case .lockout: parts = [tr("refused: the finger was locked")]
    case .failed where refusal?.cause == .wrongPassword: parts = [tr("refused: wrong password")]
    default: parts = [tr("refused")]
    }
    if misses > 0 { parts.append(tr("misses: %1", String(misses))) }
    if count > 1 { parts.append(tr("%1 times", String(count))) }
    return parts.joined(separator: ", ")
  }
}

extension Use {
  package var title: String {
    switch self {
    case .unlock: tr("Logging in and unlocking the screen")
    case .admin: tr("sudo and administrator dialogs")
    case .apps: tr("Apps that ask who you are")
    case .secrets: tr("Secrets and git's passwords")
    case .keys: tr("SSH and signing keys")
    case .passkeys: tr("Passkeys")
    }
  }
}

extension UseReport {
  /// What the administrator has ruled out; nil if nothing.
  package var limit: String? {
    barredServices.isEmpty ? nil : tr("whorl.conf allows no finger in: %1", barredServices.joined(separator: " "))
  }
}

extension Finger {
  /// The fingers in the order in which they are offered for enrolment, the handiest first.
  package static let inOrderOfOffer: [Finger] = [
    .rightIndex, .leftIndex, .rightThumb, .leftThumb, .rightMiddle, .leftMiddle, .rightRing, .leftRing, .rightLittle,
    .leftLittle,
  ]
}
