import WhorlRecords
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The one key under which Whorl 0.1 and 0.2 encrypted every user's files. It is stored sealed to the TPM, or plain.
struct MachineKey: Sendable {
  let layout: VaultLayout
  let tpm: TPMAccess

  /// Reads the key from its file, and blocks while the TPM unseals it.
  func load() throws(Refusal) -> Cipher {
    let record = layout.machineKeys.lazy.compactMap { StateRecord(kind: "vault-key", at: $0) }.first
    let key: SecretBytes?
    if let sealed = record?.bytes("tpm") {
      key = try tpm.unseal(sealed, anchor: [])
    } else {
      key = record?.bytes("plain").map { SecretBytes($0) }
    }
    guard let key, key.count == Cipher.keySize else {
      throw Refusal(.vaultKeyUnavailable, tr("%1 is missing or damaged", layout.machineKeys[0]))
    }
    return Cipher(masterKey: key)
  }
}
