import Foundation

/// Makes a constant such as `kSecAttrService` equal to its string once both are `AnyHashable`, so that one dictionary can
/// be read and written with either, as on Apple's platforms.
extension NSString: @retroactive _HasCustomAnyHashableRepresentation {
  // swift-format-ignore: NoLeadingUnderscores, AlwaysUseLowerCamelCase
  /// The Swift string with the same text.
  public func _toCustomAnyHashable() -> AnyHashable? { AnyHashable(self as String) }
}
