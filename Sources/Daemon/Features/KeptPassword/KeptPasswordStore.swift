import WhorlCore
import WhorlSystem
import WhorlWire

/// A login password that its user has asked Whorl to keep.
package struct KeptPassword: Sendable {
  package let password: SecretBytes
  /// The account's hash when the password was kept.
  package let hash: SecretBytes
  /// The digest of each print that releases it. A copy of the print would outlive its deletion.
  package var trustedPrints: [String]

  package init(_ password: SecretBytes, hash: SecretBytes, trustedPrints: [String]) {
    self.password = password
    self.hash = hash
    self.trustedPrints = trustedPrints
  }
}

/// Kept passwords have to open before any password has been typed, so they are outside the vaults.
@Daemon package protocol KeptPasswordStore: Sendable {
  /// Whether the user has asked for their password to be kept.
  func isEnabled(for user: String) -> Bool
  /// Nil if it has been dropped, or is damaged or lost. The first call can take seconds.
  func keptPassword(of user: String) async throws(Refusal) -> KeptPassword?
  /// Nil drops the password, and keeps the wish to have the next one kept.
  func save(_ kept: KeptPassword?, of user: String) async throws(Refusal)
  func remove(of user: String) async throws(Refusal)
}
