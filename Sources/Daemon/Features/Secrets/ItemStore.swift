import WhorlCore
import WhorlSystem
import WhorlWire

package struct StoredItem: Sendable {
  package var info: ItemInfo
  /// For a current-set item, the `enrolmentToken` that it was stored under.
  package var enrolment: [UInt8] = []
  /// Nil if only the value is damaged.
  package var value: SecretBytes?
  /// If this is not empty, `value` is in the form that `KeyEngine.unbind` takes.
  package var anchor: DeviceAnchor = []
  /// When the secret got its value, by the daemon's clock. The dates in `info` will not do, since an import brings its
  /// own. It is 0 for a secret that an earlier release stored.
  package var valueSince: Int64 = 0
  /// For a deleted version, when it was deleted or replaced, in seconds since 1970.
  package var deleted: Int64 = 0

  package init(info: ItemInfo, value: SecretBytes?) {
    self.info = info
    self.value = value
  }
}

package enum PageContent: Sendable {
  /// Each value is left empty, or nil if it is damaged. A name limits the page to that service and account.
  case descriptions(named: ItemName?)
  case wholeItems
}

/// Keeps secrets in the vault. A nil variant in a name counts as an empty one.
@Daemon package protocol ItemStore: Sendable {
  /// `isEmpty` and `count` work while the vault is closed.
  func isEmpty(for user: String) -> Bool
  func count(of user: String) async throws(Refusal) -> Int

  func contains(_ name: ItemName, of user: String) async throws(Refusal) -> Bool
  func item(_ name: ItemName, of user: String) async throws(Refusal) -> StoredItem?
  /// Saving many at once is much quicker than saving each. If it throws, some may have been saved.
  func save(_ items: [StoredItem], of user: String) async throws(Refusal)
  /// Works on damaged items too.
  func remove(_ names: [ItemName], of user: String) async throws(Refusal)
  func hasRoom(for newItems: Int, of user: String) async throws(Refusal) -> Bool
  /// A number that no stored item's `sequence` exceeds.
  func highestSequence(of user: String) async throws(Refusal) -> Int64
  /// As many items as fit in one message.
  func page(after cursor: String, of user: String, holding content: PageContent) async throws(Refusal) -> Page<
    StoredItem
  >
}

extension ItemStore {
  package func forEachItem(
    of user: String, holding content: PageContent = .descriptions(named: nil),
    _ body: (StoredItem) async throws(Refusal) -> Void
  ) async throws(Refusal) {
    try await Page.forEachEntry(
      of: { cursor throws(Refusal) in try await page(after: cursor, of: user, holding: content) }, body)
  }
}
