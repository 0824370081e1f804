import WhorlCore
import WhorlCrypto
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// Holds one user's signing keys, unencrypted, and uses them as a machine with no TPM does.
@Daemon final class MemoryKeys: KeyStore, KeyEngine {
  private struct Loaded: LoadedKey {
    let key: P256Key

    func perform(_ use: KeyUse) throws(Refusal) -> SecretBytes { try key.perform(use) }
  }

  private var stored: [String: (key: StoredKey, privatePart: SecretBytes)] = [:]

  func key(named name: String, of user: String) -> StoredKey? { stored[name]?.key }
  func keys(of user: String, prefix: String) -> [StoredKey] {
    stored.values.map(\.key).filter { $0.info.name.hasPrefix(prefix) }
  }
  func save(_ key: StoredKey, privatePart: SecretBytes, of user: String) { stored[key.info.name] = (key, privatePart) }
  func remove(_ name: String, of user: String) { stored[name] = nil }
  func count(of user: String) -> Int { stored.count }

  func page(after cursor: String, of user: String) -> Page<StoredKey> {
    let rest = stored.values.map(\.key).filter { $0.info.name > cursor }.sorted { $0.info.name < $1.info.name }
    // A page holds five keys, because five of the largest size fit in one message.
    let page = Array(rest.prefix(5))
    return Page(page, next: rest.count > page.count ? page.last?.info.name : nil)
  }

  func privatePart(of key: StoredKey, user: String) throws(Refusal) -> SecretBytes {
    guard let privatePart = stored[key.info.name]?.privatePart else { throw Refusal(.keyNotFound, key.info.name) }
    return privatePart
  }

  func create() throws(Refusal) -> NewKey {
    let key = try P256Key.generate()
    return NewKey(privatePart: try key.privatePart(), publicKey: try key.publicKey(), anchor: [])
  }

  func load(_ privatePart: SecretBytes, in place: KeyPlace, anchor: DeviceAnchor) throws(Refusal) -> any LoadedKey {
    Loaded(key: try P256Key(privatePart: privatePart))
  }

  func bind(_ value: SecretBytes) -> (bound: SecretBytes, anchor: DeviceAnchor)? { nil }
  func unbind(_ bound: SecretBytes, anchor: DeviceAnchor) throws(Refusal) -> SecretBytes { throw Refusal(.tpmCleared) }
  func hasLost(_ anchor: DeviceAnchor) -> Bool { true }
  func isKnownToHaveLost(_ anchor: DeviceAnchor) -> Bool? { true }
}
