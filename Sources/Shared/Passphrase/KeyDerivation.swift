import WhorlCVault
import WhorlSystem
import WhorlWire

/// Argon2id, from libsodium: makes a key of 32 bytes from a password, at a cost that slows guessing down.
package struct KeyDerivation: Sendable {
  package static let saltSize = 16

  package let salt: [UInt8]
  package var passes: Int
  package let mebibytes: Int

  package init(salt: [UInt8] = randomBytes(saltSize), passes: Int, mebibytes: Int) {
    self.salt = salt
    self.passes = passes
    self.mebibytes = mebibytes
  }

  /// Derives the key, and blocks the calling thread meanwhile. Returns nil if there is not enough memory.
  package func key(from secret: SecretBytes) -> SecretBytes? {
    guard sodium_init() >= 0, salt.count == Self.saltSize else { return nil }
    let key = SecretBytes()
    let size = key.append(upTo: 32) { output in
      let status = secret.withCString {
        crypto_pwhash(
          output.assumingMemoryBound(to: UInt8.self), 32, $0, UInt64(secret.count), salt, UInt64(passes),
          mebibytes << 20, crypto_pwhash_ALG_ARGON2ID13)
      }
      return status == 0 ? 32 : -1
    }
    return size > 0 ? key : nil
  }
}
