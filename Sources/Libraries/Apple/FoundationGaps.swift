import Foundation
import Whorl

// Two things that keychain code takes from Foundation on Apple's platforms, and that it lacks on Linux.

/// Makes a constant such as `kSecAttrService` equal to its string once both are `AnyHashable`, so that one dictionary can
/// be read and written with either.
extension NSString: @retroactive _HasCustomAnyHashableRepresentation {
  // swift-format-ignore: NoLeadingUnderscores, AlwaysUseLowerCamelCase
  /// The Swift string with the same text.
  public func _toCustomAnyHashable() -> AnyHashable? { AnyHashable(self as String) }
}

extension Bundle {
  /// The identifier in the bundle's Info.plist. A program that has none gets `program:` and its name, which is the
  /// service of the items that it stores with no service.
  public var bundleIdentifier: String? {
    infoDictionary?["CFBundleIdentifier"] as? String ?? (self == .main ? ItemClass.generic.service(for: "") : nil)
  }
}
