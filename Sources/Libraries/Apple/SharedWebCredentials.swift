// swift-format-ignore-file: AlwaysUseLowerCamelCase

import Foundation
import WhorlSystem
import WhorlWire

// Shared web credentials are Safari's passwords. Using them takes an entitlement that no program on Linux has.

/// Fails with ``errSecMissingEntitlement``.
@preconcurrency public func SecAddSharedWebCredential(
  _ domain: CFString, _ account: CFString, _ password: CFString?, _ completion: @escaping @Sendable (CFError?) -> Void
) {
  startThread { completion(missingEntitlement) }
}

/// Fails with ``errSecMissingEntitlement``.
@preconcurrency public func SecRequestSharedWebCredential(
  _ domain: CFString?, _ account: CFString?, _ completion: @escaping @Sendable (CFArray?, CFError?) -> Void
) {
  startThread { completion(nil, missingEntitlement) }
}

/// A random password of the form `xxx-xxx-xxx-xxx`, with a small letter, a capital and a digit in it.
public func SecCreateSharedWebCredentialPassword() -> CFString? {
  let kinds = ["abcdefghkmnopqrstuvwxy", "ABCDEFGHJKLMNPQRSTUVWXYZ", "3456789"]
  let alphabet = Array(kinds.joined())
  while true {
    let password = (0..<4).map { _ in String((0..<3).compactMap { _ in alphabet.randomElement() }) }.joined(
      separator: "-")
    if kinds.allSatisfy({ kind in password.contains(where: kind.contains) }) { return NSString(string: password) }
  }
}

private var missingEntitlement: CFError {
  NSError(status: errSecMissingEntitlement, message: tr("Shared web credentials exist only on Apple's systems."))
}
