/// Where a secret or a key comes in the order in which its user stored them.
///
/// The daemon numbers what it stores, so setting the date back changes no order. What Whorl 0.2 and earlier stored has
/// only a date to go by, and comes before everything that is numbered.
package struct StorageOrder: Comparable {
  /// Whorl 0.2 put the microseconds since the boot in a secret's `sequence`. All numbers lie far above those.
  private static let lowestNumber: Int64 = 1 << 60
  /// A vault gives out `numbersPerVault` numbers, from this one on. Those below are for what came from other vaults.
  private static let firstNumber: Int64 = 1 << 61
  private static let numbersPerVault: Int64 = 1 << 40

  private let key: (Int64, Int64, Int64)

  package init(sequence: Int64, date: Int64) { key = (sequence >= Self.lowestNumber ? sequence : 0, date, sequence) }

  package static func sequence(after highest: Int64) -> Int64 { max(min(highest, .max - 1) + 1, firstNumber) }

  /// Returns the number for something that is imported or recovered from another vault. Such items keep their order
  /// among themselves, and come before all that was stored in this vault.
  package static func sequence(broughtIn foreign: Int64) -> Int64 {
    guard foreign >= lowestNumber else { return foreign }
    return max(min(foreign, firstNumber + numbersPerVault - 1) - numbersPerVault, lowestNumber)
  }

  package static func == (left: Self, right: Self) -> Bool { left.key == right.key }
  package static func < (left: Self, right: Self) -> Bool { left.key < right.key }
}

extension ItemInfo {
  package var orderOfCreation: StorageOrder { StorageOrder(sequence: sequence, date: created) }
  /// The same as `orderOfCreation` for a numbered secret, which gets a new number whenever it is stored again.
  package var orderOfStoring: StorageOrder { StorageOrder(sequence: sequence, date: modified) }
}

extension KeyInfo {
  package var orderOfCreation: StorageOrder { StorageOrder(sequence: sequence, date: created) }
}
