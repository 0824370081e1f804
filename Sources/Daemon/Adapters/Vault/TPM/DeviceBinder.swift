import Synchronization
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// Binds secrets to this computer. A bound value is a key that the TPM has sealed, and the secret encrypted under that
/// key. Every call blocks.
final class DeviceBinder: Sendable {
  private struct Keys {
    /// The unsealed keys, by their sealed form. One key serves many secrets, so that the TPM is not asked for each.
    var unsealed: [[UInt8]: Cipher] = [:]
    var forNewValues: [DeviceAnchor: [UInt8]] = [:]
    var anchorOfEarlierKeys: DeviceAnchor?
  }

  private static let context = Array("whorl bound value".utf8)

  private let tpm: TPMAccess
  private let keys = Mutex(Keys())

  init(tpm: TPMAccess) { self.tpm = tpm }

  /// Returns `value` bound to this computer's TPM, or nil if there is no TPM that Whorl can use.
  func bind(_ value: SecretBytes) throws(Refusal) -> (bound: SecretBytes, anchor: DeviceAnchor)? {
    // Ask the TPM for its anchor every time, even if a key is cached, since the TPM may have been cleared.
    guard let (helper, anchor) = try tpm.openForNewObject() else { return nil }
    let blob: [UInt8]
    if let known = keys.withLock({ $0.forNewValues[anchor] }) {
      blob = known
    } else {
      let key = Cipher.randomKey()
      blob = Array(try helper.result(of: .seal(key)))
      keys.withLock {
        $0.unsealed[blob] = Cipher(masterKey: key)
        $0.forNewValues[anchor] = blob
      }
    }
    let sealed = try cipher(sealedAs: blob, anchor: anchor).seal(value, context: Self.context)
    return (WireWriter().put(blob).put(SecretBytes(sealed)).bytes, anchor)
  }

  func unbind(_ bound: SecretBytes, anchor: DeviceAnchor) throws(Refusal) -> SecretBytes {
    var reader = WireReader(bound)
    guard let blob = try? [UInt8](from: &reader), let sealed = try? SecretBytes(from: &reader),
      let value = try cipher(sealedAs: blob, anchor: anchor).open(Array(sealed)[...], context: Self.context)
    else { throw Refusal(.itemDamaged) }
    return value
  }

  /// Returns the anchor for the TPM keys that Whorl 0.2 made, which recorded none. It is empty if the TPM gives none.
  func anchorOfEarlierKeys() -> DeviceAnchor {
    if let known = keys.withLock({ $0.anchorOfEarlierKeys }) { return known }
    let anchor = (try? tpm.open(at: []))?.anchor
    keys.withLock { $0.anchorOfEarlierKeys = anchor }
    return anchor ?? []
  }

  private func cipher(sealedAs blob: [UInt8], anchor: DeviceAnchor) throws(Refusal) -> Cipher {
    if let cipher = keys.withLock({ $0.unsealed[blob] }) { return cipher }
    let key = try tpm.unseal(blob, anchor: anchor)
    guard key.count == Cipher.keySize else { throw .helperSentNonsense }
    let cipher = Cipher(masterKey: key)
    keys.withLock {
      $0.unsealed[blob] = cipher
      $0.forNewValues[anchor] = blob
    }
    return cipher
  }
}
