// swift-format-ignore-file: AlwaysUseLowerCamelCase, NeverUseImplicitlyUnwrappedOptionals

import Foundation

// The results are implicitly unwrapped, as on Apple's systems, where code uses them both with and without `!`.

/// The domain of errors whose code is an `OSStatus`.
nonisolated(unsafe) public let kCFErrorDomainOSStatus: CFErrorDomain! = NSString(string: NSOSStatusErrorDomain)

/// Makes an error.
public func CFErrorCreate(
  _ allocator: CFAllocator?, _ domain: CFErrorDomain, _ code: CFIndex, _ userInfo: CFDictionary?
)
  -> CFError!
{
  NSError(domain: domain as String, code: code, userInfo: userInfo as? [String: Any])
}

/// The error's domain.
public func CFErrorGetDomain(_ error: CFError) -> CFErrorDomain! { NSString(string: error.domain) }

/// The error's code.
public func CFErrorGetCode(_ error: CFError) -> CFIndex { error.code }

/// The error's further information.
public func CFErrorCopyUserInfo(_ error: CFError) -> CFDictionary! { NSDictionary(dictionary: error.userInfo) }

/// A sentence for the user.
public func CFErrorCopyDescription(_ error: CFError) -> CFString! { NSString(string: error.localizedDescription) }

/// Why the operation failed, if the error says.
public func CFErrorCopyFailureReason(_ error: CFError) -> CFString! {
  error.localizedFailureReason.map(NSString.init(string:))
}

/// What the user can do about the error, if it says.
public func CFErrorCopyRecoverySuggestion(_ error: CFError) -> CFString! {
  error.localizedRecoverySuggestion.map(NSString.init(string:))
}

/// True if two objects have the same value.
public func CFEqual(_ first: CFTypeRef?, _ second: CFTypeRef?) -> Bool { first as? NSObject == second as? NSObject }

/// Identifies the object's type, for comparing with ``SecKeyGetTypeID()``.
public func CFGetTypeID(_ object: CFTypeRef?) -> CFTypeID {
  object.map { CFTypeID(bitPattern: ObjectIdentifier(type(of: $0))) } ?? 0
}

extension NSError {
  convenience init(status: OSStatus, message: String) {
    self.init(domain: NSOSStatusErrorDomain, code: Int(status), userInfo: [NSLocalizedDescriptionKey: message])
  }
}
