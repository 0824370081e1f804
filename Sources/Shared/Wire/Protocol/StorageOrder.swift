/// Where a secret or a key comes in the order in which its user stored them.
///
/// The daemon numbers what it stores, so setting the date back changes no order. What Whorl 0.2 and earlier stored has
/// only a date to go by, and comes before everything that is numbered.
package struct StorageOrder: Comparable {
  /// Whorl 0.2 put the microseconds since the boot in a secret's `sequence`, so the numbers start far above those.
  private static let firstNumber: Int64 = 1 << 60

  private let key: (Int64, Int64, Int64)

  package init(sequence: Int64, date: Int64) { key = (sequence >= Self.firstNumber ? sequence : 0, date, sequence) }

  /// Returns the number that follows `highest`. An import can bring any number, so it stops at the largest.
  package static func sequence(after highest: Int64) -> Int64 { max(min(highest, .max - 1) + 1, firstNumber) }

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
