import WhorlCrypto
import WhorlSystem
import WhorlWire

/// Answers whorld's requests.
protocol Worker {
  mutating func results(of request: TPMRequest) throws(Refusal) -> [SecretBytes]
}

struct TPMWorker: Worker {
  private let tpm: TPM
  private var storageKey: (anchor: [UInt8], saved: [UInt8]) = ([], [])

  init(at address: String) throws(Refusal) { tpm = try TPM(at: address) }

  mutating func results(of request: TPMRequest) throws(Refusal) -> [SecretBytes] {
    switch request {
    case .open(let parent, let saved):
      storageKey = try tpm.openStorageKey(parent, saved: saved)
      return [SecretBytes(storageKey.anchor), SecretBytes(storageKey.saved)]
    case .seal(let secret): return [SecretBytes(try tpm.seal(secret))]
    case .unseal(let blob): return [try tpm.unseal(blob)]
    case .createKey:
      let (blob, publicKey) = try tpm.createKey()
      return [SecretBytes(blob), SecretBytes(publicKey)]
    case .loadKey(let blob):
      try tpm.load(Array(blob))
      tpm.closeStorageKey()
      return []
    case .useKey(.sign(let digest)): return [try tpm.sign(digest)]
    case .useKey(.agree(let publicKey)):
      // Open the storage key again, since `loadKey` closed it. The session that encrypts the result is salted with that
      // key.
      _ = try tpm.openStorageKey(.named(storageKey.anchor), saved: storageKey.saved)
      return [try tpm.agree(with: publicKey)]
    }
  }
}

/// Makes and uses keys in software, for a machine that has no TPM.
struct SoftwareWorker: Worker {
  private var loaded: P256Key?

  mutating func results(of request: TPMRequest) throws(Refusal) -> [SecretBytes] {
    switch request {
    case .createKey:
      let key = try P256Key.generate()
      return [try key.privatePart(), SecretBytes(try key.publicKey())]
    case .loadKey(let privatePart):
      loaded = try P256Key(privatePart: privatePart)
      return []
    case .useKey(let use):
      guard let loaded else { throw Refusal(.badMessage, tr("no key has been loaded")) }
      return [try loaded.perform(use)]
    case .open, .seal, .unseal: throw Refusal(.tpmFailure, tr("there is none"))
    }
  }
}
