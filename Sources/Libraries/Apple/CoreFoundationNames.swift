import Foundation

// The Core Foundation names that keychain code uses, as the Foundation types that they are bridged to on Apple's
// systems.

/// Stands for Core Foundation's string.
public typealias CFString = NSString
/// Stands for Core Foundation's dictionary.
public typealias CFDictionary = NSDictionary
/// Stands for Core Foundation's array.
public typealias CFArray = NSArray
/// Stands for Core Foundation's data.
public typealias CFData = NSData
/// Stands for Core Foundation's boolean.
public typealias CFBoolean = NSNumber
/// Stands for Core Foundation's error.
public typealias CFError = NSError
/// Stands for Core Foundation's number.
public typealias CFNumber = NSNumber
/// Stands for Core Foundation's date.
public typealias CFDate = NSDate
/// Stands for Core Foundation's mutable dictionary.
public typealias CFMutableDictionary = NSMutableDictionary
/// A count, or an error's code.
public typealias CFIndex = Int
/// The name of an error's domain.
public typealias CFErrorDomain = CFString
/// Stands for any Core Foundation object.
public typealias CFTypeRef = AnyObject
/// The type of option sets' raw values.
public typealias CFOptionFlags = UInt
/// Identifies the type of an object.
public typealias CFTypeID = UInt
/// The result of a keychain call.
public typealias OSStatus = Int32
/// Where a call leaves its error.
public typealias NSErrorPointer = UnsafeMutablePointer<NSError?>?

/// Has no instances: pass nil or ``kCFAllocatorDefault``.
public final class CFAllocator: Sendable {}

/// The only allocator.
public let kCFAllocatorDefault: CFAllocator? = nil

// The two constants below are implicitly unwrapped, as on Apple's systems, where code uses them both with and without
// `!`.

// swift-format-ignore: NeverUseImplicitlyUnwrappedOptionals
/// True, in a query.
public let kCFBooleanTrue: CFBoolean! = NSNumber(value: true)

// swift-format-ignore: NeverUseImplicitlyUnwrappedOptionals
/// False, in a query.
public let kCFBooleanFalse: CFBoolean! = NSNumber(value: false)
