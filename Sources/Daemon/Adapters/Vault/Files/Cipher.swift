import WhorlCVault
import WhorlSystem
import WhorlWire

/// Encrypts the contents of a vault's files with libsodium's XChaCha20-Poly1305, and hashes their names with keyed
/// BLAKE2b. Each of the two uses its own key, derived from the master key.
package struct Cipher: Sendable {
  static let keySize = 32
  private static let nonceSize = 24
  private static let tagSize = 16
  private let contentKey: SecretBytes
  private let nameKey: SecretBytes

  /// `masterKey` has `keySize` bytes.
  package init(masterKey: SecretBytes) {
    _ = sodium_init()
    func derive(_ id: UInt64) -> SecretBytes {
      let key = SecretBytes()
      key.append(upTo: 32) { output in
        masterKey.withBytes {
          crypto_kdf_derive_from_key(output.assumingMemoryBound(to: UInt8.self), 32, id, "whorlkey", $0)
        } == 0
          ? 32 : 0
      }
      return key
    }
    contentKey = derive(1)
    nameKey = derive(2)
  }

  static func randomKey() -> SecretBytes {
    let key = SecretBytes()
    key.append(upTo: keySize) {
      randombytes_buf($0, keySize)
      return keySize
    }
    return key
  }

  /// An identifier that tells one master key from another, and reveals nothing about the key.
  var id: String { fileName(for: SecretBytes()) }

  func fileName(for name: SecretBytes) -> String {
    var hash = [UInt8](repeating: 0, count: 20)
    _ = name.withBytes { text in nameKey.withBytes { crypto_generichash(&hash, 20, text, UInt64(name.count), $0, 32) } }
    return hash.hexadecimal
  }

  /// Encrypts `plain`, and returns a random nonce followed by the ciphertext. `open` needs the same `context`.
  func seal(_ plain: SecretBytes, context: [UInt8]) -> [UInt8] {
    var nonce = [UInt8](repeating: 0, count: Self.nonceSize)
    var sealed = [UInt8](repeating: 0, count: plain.count + Self.tagSize)
    randombytes_buf(&nonce, Self.nonceSize)
    _ = plain.withBytes { text in
      contentKey.withBytes {
        crypto_aead_xchacha20poly1305_ietf_encrypt(
          &sealed, nil, text, UInt64(plain.count), context, UInt64(context.count), nil, nonce, $0)
      }
    }
    return nonce + sealed
  }

  func open(_ box: ArraySlice<UInt8>, context: [UInt8]) -> SecretBytes? {
    let nonce = Array(box.prefix(Self.nonceSize))
    let sealed = Array(box.dropFirst(Self.nonceSize))
    guard sealed.count >= Self.tagSize else { return nil }
    let plain = SecretBytes()
    let size = sealed.count - Self.tagSize
    let opened = plain.append(upTo: size) { output in
      contentKey.withBytes {
        crypto_aead_xchacha20poly1305_ietf_decrypt(
          output.assumingMemoryBound(to: UInt8.self), nil, nil, sealed, UInt64(sealed.count), context,
          UInt64(context.count),
          nonce, $0)
      } == 0 ? size : -1
    }
    return opened < 0 ? nil : plain
  }
}
