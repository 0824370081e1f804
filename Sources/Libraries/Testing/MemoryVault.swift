import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// One user's vault, unencrypted and always open. Its one-time code is the key itself, so that tests need no
/// authenticator app.
@Daemon package final class MemoryVault: Vault, CodeStore, KeptPasswordStore {
  package let secrets: any ItemStore = MemoryItems()
  package let deletedSecrets: any ItemStore = MemoryItems()
  package let keys: any KeyStore = MemoryKeys()
  package let passkeys: any KeyStore = MemoryKeys()
  package var codes: any CodeStore { self }
  private var codeRecord: CodeRecord?
  private var isKeepingPassword = false
  private var kept: KeptPassword?

  package init() {}

  /// Reports an open vault with a passphrase of its own, so that the daemon never wants the login password for it.
  package func state(of user: String) -> VaultState {
    var state = VaultState(.open)
    state.credential = .passphrase
    state.stamp = ""
    return state
  }

  package func open(with secret: SecretBytes, for user: String) throws(Refusal) -> Bool { throw Refusal(.unsupported) }
  package func protect(with protection: VaultProtection, for user: String) throws(Refusal) {
    throw Refusal(.unsupported)
  }
  package func close(for user: String) {}
  package func setAside(for user: String) throws(Refusal) { throw Refusal(.unsupported) }
  package func recover(with secret: SecretBytes, for user: String) -> Int? { nil }

  package func hasRecord(of user: String) -> Bool { codeRecord != nil }
  package func record(of user: String) -> CodeRecord? { codeRecord }
  package func setRecord(_ record: CodeRecord?, of user: String) { codeRecord = record }
  package func step(of code: SecretBytes, key: SecretBytes, at time: Int64) -> Int64? {
    code.elementsEqual(key) ? time / 30 : nil
  }

  package func isEnabled(for user: String) -> Bool { isKeepingPassword }
  package func keptPassword(of user: String) -> KeptPassword? { kept }

  package func save(_ kept: KeptPassword?, of user: String, allowingUnsealed: Bool) {
    isKeepingPassword = true
    self.kept = kept
  }

  package func remove(of user: String) {
    isKeepingPassword = false
    kept = nil
  }
}

@Daemon private final class MemoryItems: ItemStore {
  private var items: [String: StoredItem] = [:]

  private func key(_ name: ItemName) -> String { name.identity.hexadecimal }

  func isEmpty(for user: String) -> Bool { items.isEmpty }
  func count(of user: String) -> Int { items.count }
  func contains(_ name: ItemName, of user: String) -> Bool { items[key(name)] != nil }
  func item(_ name: ItemName, of user: String) -> StoredItem? { items[key(name)] }
  func save(_ new: [StoredItem], of user: String) { for item in new { items[key(item.info.name)] = item } }
  func remove(_ names: [ItemName], of user: String) { for name in names { items[key(name)] = nil } }
  func hasRoom(for newItems: Int, of user: String) -> Bool { items.count + newItems <= Limits.itemsPerUser }
  func highestSequence(of user: String) -> Int64 { items.values.map(\.info.sequence).max() ?? 0 }

  func page(after cursor: String, of user: String, holding content: PageContent) -> Page<StoredItem> {
    var keys = items.keys.filter { $0 > cursor }
    if case .descriptions(let wanted?) = content {
      keys = keys.filter {
        items[$0]?.info.name.service == wanted.service && items[$0]?.info.name.account == wanted.account
      }
    }
    var page: [StoredItem] = []
    var size = 0
    for key in keys.sorted() {
      guard let item = items[key] else { continue }
      page.append(item)
      size += WholeItem(item.info, value: SecretBytes()).size
      if case .wholeItems = content { size += item.value?.count ?? 0 }
      if size > Limits.batchBytes { return Page(page, next: key) }
    }
    return Page(page)
  }
}
