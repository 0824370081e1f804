import WhorlCore
import WhorlCrypto
import WhorlSystem
import WhorlWire

/// CTAP's `hmac-secret`: a client sends one or two salts, and gets for each a secret that only this passkey gives. Both
/// travel encrypted, under the first PIN protocol, since other programs can read the device too.
@Daemon final class SaltExchange {
  /// Lasts as long as the daemon runs.
  private var agreementKey: P256Key?

  func publicKey() throws(Refusal) -> [UInt8] { try key().publicKey() }

  /// Returns the encrypted secrets.
  func answer(_ salts: EncryptedSalts, with passkeySecret: SecretBytes) throws(Refusal) -> [UInt8] {
    let point = try key().perform(.agree(publicKey: salts.clientKey))
    let shared = try SymmetricKey(SecretBytes(Hash.sha256.digest(of: Array(point))))
    let ciphertext = SecretBytes(salts.ciphertext)
    guard [32, 64].contains(ciphertext.count), try shared.isTag(salts.tag, of: ciphertext) else {
      throw Refusal(.badRequest, tr("the salts were not encrypted for this authenticator"))
    }
    let plain = try shared.decrypt(ciphertext)
    let secrets = SecretBytes()
    for start in stride(from: 0, to: plain.count, by: 32) {
      secrets.append(
        contentsOf: try SymmetricKey(passkeySecret).tag(of: SecretBytes(plain.dropFirst(start).prefix(32))))
    }
    return Array(try shared.encrypt(secrets))
  }

  private func key() throws(Refusal) -> P256Key {
    if let agreementKey { return agreementKey }
    let key = try P256Key.generate()
    agreementKey = key
    return key
  }
}
