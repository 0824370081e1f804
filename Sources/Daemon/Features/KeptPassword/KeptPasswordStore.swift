import WhorlCore
import WhorlSystem
import WhorlWire

/// A login password that its user has asked Whorl to keep.
package struct KeptPassword: Sendable {
  package let password: SecretBytes
  /// The account's hash when the password was kept.
  package let hash: SecretBytes
  /// The digest of each print that releases the password. Digests are stored so that no copy outlives a deleted print.
  package var trustedPrints: [String]

  package init(_ password: SecretBytes, hash: SecretBytes, trustedPrints: [String]) {
    self.password = password
    self.hash = hash
    self.trustedPrints = trustedPrints
  }
}

/// Stores kept passwords. They are outside the vaults, because they have to be readable before any password has been
/// typed.
@Daemon package protocol KeptPasswordStore: Sendable {
  /// Whether the user has asked for their password to be kept.
  func isEnabled(for user: String) -> Bool
  /// Nil if it has been dropped, or is damaged or lost. The first call can take seconds.
  func keptPassword(of user: String) async throws(Refusal) -> KeptPassword?
  /// Passing nil erases the password but leaves the feature enabled, so that the next typed password is kept.
  /// Once a password has been sealed to a TPM, saving one without that takes `allowingUnsealed`.
  func save(_ kept: KeptPassword?, of user: String, allowingUnsealed: Bool) async throws(Refusal)
  func remove(of user: String) async throws(Refusal)
}
