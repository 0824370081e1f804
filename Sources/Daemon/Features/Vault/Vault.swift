import WhorlCore
import WhorlSystem
import WhorlWire

/// Each user's secrets and keys, behind that user's password. It applies no access rule; `Policy` does.
///
/// While a vault is closed, the calls that need it throw `Refusal.vaultClosed`. A user with no vault has nothing in it.
@Daemon package protocol Vault: Sendable {
  func state(of user: String) -> VaultState
  /// Returns whether the secret opens the vault. It takes as long as a password's hash does, even if the vault is open.
  func open(with secret: SecretBytes, for user: String) async throws(Refusal) -> Bool
  /// Makes `protection` the only way to open the vault. The vault must be open, or else be new, and is open afterwards.
  func protect(with protection: VaultProtection, for user: String) async throws(Refusal)
  func close(for user: String) async
  /// Takes the present vault out of use, so that a new one can be made. Nothing is deleted.
  func setAside(for user: String) async throws(Refusal)
  /// Moves all that is in the set-aside vaults which the secret opens into the open one. Returns how many things that
  /// was; nil if it opens none.
  func recover(with secret: SecretBytes, for user: String) async throws(Refusal) -> Int?

  var secrets: any ItemStore { get }
  /// The versions that have been deleted or replaced.
  var deletedSecrets: any ItemStore { get }
  var keys: any KeyStore { get }
  var passkeys: any KeyStore { get }
  var codes: any CodeStore { get }
}

package struct VaultState: Sendable {
  package var condition: VaultCondition
  package var credential = VaultCredential.password
  /// The `VaultProtection.stamp` that it was last given. Nil if no password protects it: it is new or damaged, or an
  /// earlier release stored what it holds.
  package var stamp: String?
  /// The vault is open and empty, and will last beyond this run of the daemon only if something is stored in it.
  package var isProvisional = false
  /// The vault is damaged, because its key files were lost while it was open. Until the next boot, `protect` can write
  /// them anew.
  package var keyIsOnlyInMemory = false
  package var setAside = 0
  /// Why something that an earlier release stored could not be brought in.
  package var problem: Refusal?

  package init(_ condition: VaultCondition) { self.condition = condition }

  /// Whorl 0.2 recorded no anchors. Its keys are lost if the vault's key, which it sealed to the same TPM, is.
  var hasLostKeysWithoutAnchor: Bool { problem?.cause == .tpmCleared }
}

package struct VaultProtection: Sendable {
  package let secret: SecretBytes
  package let credential: VaultCredential
  /// Kept beside the vault, so that a later change of the password can be noticed.
  package var stamp: String
  /// One guess at the secret must cost at least this much processor time.
  package var leastCost = Duration.zero

  package init(_ secret: SecretBytes, credential: VaultCredential, stamp: String) {
    self.secret = secret
    self.credential = credential
    self.stamp = stamp
  }
}

extension Vault {
  /// Throws if the vault is too damaged to be read, so that an empty listing is not mistaken for having no keys.
  func refuseIfDamaged(for user: String) throws(Refusal) {
    let state = state(of: user)
    guard state.condition == .damaged, !state.keyIsOnlyInMemory else { return }
    throw Refusal(.vaultKeyUnavailable, tr("the vault is damaged"))
  }
}
