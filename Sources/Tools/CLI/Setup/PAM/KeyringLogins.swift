import WhorlPAMStacks
import WhorlSettings
import WhorlWire

/// The login services on this machine in which a match reaches a keyring's PAM module, and those in which it does not.
struct KeyringLogins {
  let working: [String]
  /// The login services in which a typed password opens a keyring, and a match does not.
  private let skipping: [String]

  init() {
    let services = PAMFolders.system.services.filter {
      HostKind(service: $0) == .login && HostKind.automaticMode(for: $0) != .passwordOnly
    }
    let working = services.filter { PAMStack(of: $0).opensKeyringAfterMatch }
    self.working = working
    skipping = services.filter { !working.contains($0) && PAMStack(of: $0).hasKeyring }
  }

  var problem: String? {
    if !skipping.isEmpty {
      return tr(
        "In these PAM services a match skips the keyring's module, or is followed by a password check: %1.",
        skipping.joined(separator: " "))
    }
    return working.isEmpty ? tr("No login's PAM service has pam_gnome_keyring.so or pam_kwallet5.so.") : nil
  }
}
