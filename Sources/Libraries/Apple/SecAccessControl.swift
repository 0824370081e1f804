import Foundation
import WhorlWire

/// The constraints of an access control. If there are several, all must be satisfied, unless ``or`` is among them.
public struct SecAccessControlCreateFlags: OptionSet, Sendable {
  /// Apple's bits.
  public let rawValue: CFOptionFlags

  /// Makes flags from Apple's bits.
  public init(rawValue: CFOptionFlags) { self.rawValue = rawValue }

  /// A finger or the password.
  public static let userPresence = Self(rawValue: 1 << 0)
  /// Any enrolled finger.
  public static let biometryAny = Self(rawValue: 1 << 1)
  /// A finger; adding or removing one voids the item.
  public static let biometryCurrentSet = Self(rawValue: 1 << 3)
  /// The password.
  public static let devicePasscode = Self(rawValue: 1 << 4)
  /// A companion device, such as a watch. Linux has none, so this is accepted only with ``or`` and another constraint.
  public static let companion = Self(rawValue: 1 << 5)
  /// Any one of the constraints will do.
  public static let or = Self(rawValue: 1 << 14)
  /// All of the constraints must be satisfied.
  public static let and = Self(rawValue: 1 << 15)
  /// Accepted in any access control. This flag asks nothing of the user, so a key needs a constraint as well.
  public static let privateKeyUsage = Self(rawValue: 1 << 30)
  /// Not supported, and refused.
  public static let applicationPassword = Self(rawValue: 1 << 31)
  /// The old name of ``biometryAny``.
  public static let touchIDAny = biometryAny
  /// The old name of ``biometryCurrentSet``.
  public static let touchIDCurrentSet = biometryCurrentSet
  /// The old name of ``companion``.
  public static let watch = companion

  /// The access rule for these flags. Nil if no rule enforces them exactly: they are never read as a weaker rule.
  fileprivate var rule: AccessRule? {
    let constraints: Self = [.userPresence, .biometryAny, .biometryCurrentSet, .devicePasscode]
    guard isSubset(of: constraints.union([.companion, .or, .and, .privateKeyUsage])), !contains([.or, .and]),
      !contains(.companion) || (contains(.or) && !isDisjoint(with: constraints))
    else { return nil }
    if contains(.userPresence) { return intersection(constraints) == .userPresence ? .userPresence : nil }
    return AccessRule(
      fingers: contains(.biometryCurrentSet) ? .currentSet : contains(.biometryAny) ? .any : .none,
      passcode: contains(.devicePasscode), needsBoth: !contains(.or))
  }
}

/// An item's access rule and accessibility.
public final class SecAccessControl: NSObject, Sendable {
  let rule: AccessRule
  let accessibility: String

  init(rule: AccessRule, accessibility: String) {
    self.rule = rule
    self.accessibility = accessibility
  }

  static let accessibilities = ["ak", "ck", "dk", "aku", "cku", "dku", "akpu"]
}

// swift-format-ignore: AlwaysUseLowerCamelCase
/// Makes an access control. Returns nil, and sets `error`, if `protection` is no accessibility constant or the flags
/// cannot be honoured.
public func SecAccessControlCreateWithFlags(
  _ allocator: CFAllocator?, _ protection: CFTypeRef, _ flags: SecAccessControlCreateFlags,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> SecAccessControl? {
  if let accessibility = protection as? String, SecAccessControl.accessibilities.contains(accessibility),
    let rule = flags.rule
  {
    return SecAccessControl(rule: rule, accessibility: accessibility)
  }
  let message = tr("That accessibility, or those access control flags, cannot be used.")
  error?.pointee = .passRetained(NSError(status: errSecParam, message: message))
  return nil
}
