import WhorlCore
import WhorlSystem
import WhorlWire

/// Identifies the TPM that a key or a secret is bound to, and changes when that TPM is cleared. It is empty for what is
/// bound to no TPM.
package typealias DeviceAnchor = [UInt8]

package struct StoredKey: Sendable {
  package var info: KeyInfo
  /// For a current-set key, the `enrolmentToken` that it was made under.
  package var enrolment: [UInt8]
  package var anchor: DeviceAnchor

  package init(info: KeyInfo, enrolment: [UInt8] = [], anchor: DeviceAnchor = []) {
    self.info = info
    self.enrolment = enrolment
    self.anchor = anchor
  }
}

/// Keeps signing keys, or passkeys. Only `privatePart` and `save` need the vault to be open.
@Daemon package protocol KeyStore: Sendable {
  func count(of user: String) async throws(Refusal) -> Int
  func key(named name: String, of user: String) -> StoredKey?
  /// Those whose names begin with `prefix`.
  func keys(of user: String, prefix: String) async throws(Refusal) -> [StoredKey]
  /// As many as fit in one message, in order of name.
  func page(after cursor: String, of user: String) async throws(Refusal) -> Page<StoredKey>
  /// Throws unless the private part was saved with exactly this `key` as its description.
  func privatePart(of key: StoredKey, user: String) async throws(Refusal) -> SecretBytes
  func save(_ key: StoredKey, privatePart: SecretBytes, of user: String) async throws(Refusal)
  func remove(_ name: String, of user: String) async throws(Refusal)
}

extension KeyStore {
  func forEachKey(of user: String, _ body: (StoredKey) async throws(Refusal) -> Void) async throws(Refusal) {
    try await Page.forEachEntry(of: { cursor throws(Refusal) in try await page(after: cursor, of: user) }, body)
  }
}

package struct NewKey: Sendable {
  /// What `KeyEngine.load` takes. For a key in the TPM it is useless without that TPM.
  package let privatePart: SecretBytes
  package let publicKey: [UInt8]
  package let anchor: DeviceAnchor

  package var place: KeyPlace { anchor.isEmpty ? .vault : .tpm }

  package init(privatePart: SecretBytes, publicKey: [UInt8], anchor: DeviceAnchor) {
    self.privatePart = privatePart
    self.publicKey = publicKey
    self.anchor = anchor
  }
}

/// Makes and uses P-256 keys, and binds secrets to this computer. Each call can take seconds.
@Daemon package protocol KeyEngine: Sendable {
  func create() async throws(Refusal) -> NewKey
  func load(_ privatePart: SecretBytes, in place: KeyPlace, anchor: DeviceAnchor) async throws(Refusal) -> any LoadedKey
  /// Returns a form of the value that only this computer's TPM can turn back; nil if there is no TPM.
  func bind(_ value: SecretBytes) async throws(Refusal) -> (bound: SecretBytes, anchor: DeviceAnchor)?
  func unbind(_ bound: SecretBytes, anchor: DeviceAnchor) async throws(Refusal) -> SecretBytes
  /// Whether that TPM has been cleared, or is not in this computer.
  func hasLost(_ anchor: DeviceAnchor) async throws(Refusal) -> Bool
  /// The same, by the TPM's latest answer; nil if it has given none. It does not block.
  func isKnownToHaveLost(_ anchor: DeviceAnchor) -> Bool?
}

/// A key that is ready for use, until it is released.
@Daemon package protocol LoadedKey: Sendable {
  func perform(_ use: KeyUse) async throws(Refusal) -> SecretBytes
}
