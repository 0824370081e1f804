import WhorlCore
import WhorlSystem
import WhorlWire

/// What can be asked about a user's secrets.
enum SecretOperation {
  case list(after: String, named: ItemName?, askingTPM: Bool)
  case describe(ItemName)
  case read(ItemName)
  case store(ItemInfo, SecretBytes, replacing: Bool)
  /// A nil value keeps the old one.
  case update(ItemName, to: ItemInfo, SecretBytes?)
  case delete(ItemName)
  case deleteIfEqual(ItemName, SecretBytes)
  case listDeleted(after: String)
  case restore(ItemName, version: Int?)
  case purgeDeleted(ItemName?)
  case export(after: String, withFinger: Bool)
  case `import`([WholeItem], replacing: Bool)
}
