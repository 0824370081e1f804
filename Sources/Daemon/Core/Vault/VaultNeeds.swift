import WhorlSystem
import WhorlWire

extension Operation {
  /// Whether the vault has to be open for this. Looking for something in an empty part of it asks for no password.
  /// `key` and `hasPasskey` tell of the key or passkey that the operation is about.
  @Daemon func needs(_ vault: any Vault, of user: String, key: KeyInfo?, hasPasskey: Bool) -> Bool {
    switch self {
    case .storeSecret, .importSecrets, .setUpCodes, .openVault, .recoverVault: true
    case .listSecrets, .describeSecret, .readSecret, .updateSecret, .deleteSecret, .deleteSecretIfEqual, .exportSecrets:
      !vault.secrets.isEmpty(for: user)
    case .listDeletedSecrets, .restoreSecret, .purgeDeletedSecrets: !vault.deletedSecrets.isEmpty(for: user)
    case .createKey(let info): info.scope != .process
    case .useKey: key.map { $0.scope != .process } ?? false
    case .registerPasskey(let registration): !registration.isThrowAway
    case .signInWithPasskey(let signIn): hasPasskey && !signIn.isSilent
    case .authenticate: asksForCode && vault.codes.hasRecord(of: user)
    case .removeCodes: vault.codes.hasRecord(of: user)
    case .setVaultPassphrase: vault.state(of: user).stamp != nil || vault.state(of: user).condition == .damaged
    default: false
    }
  }

  var asksForCode: Bool {
    if case .authenticate(let challenge) = self {
      challenge.alternatives.contains { $0.contains(.code) }
    } else {
      false
    }
  }
}
