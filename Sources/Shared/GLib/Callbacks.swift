import WhorlCGLib

/// Carries a Swift value through C's `user_data`.
package final class Box<Value> {
  private let value: Value

  private init(_ value: Value) { self.value = value }

  /// Boxes a value, and returns a retained pointer to it. Release that with `take` or `releaseBox`.
  package static func retain(_ value: Value) -> gpointer { Unmanaged.passRetained(Box(value)).toOpaque() }
  package static func borrow(_ data: gpointer?) -> Value? {
    data.map { Unmanaged<Box>.fromOpaque($0).takeUnretainedValue().value }
  }
  package static func take(_ data: gpointer?) -> Value? {
    data.map { Unmanaged<Box>.fromOpaque($0).takeRetainedValue().value }
  }
}

package let releaseBox: @convention(c) @Sendable (gpointer?) -> Void = { data in
  if let data { Unmanaged<AnyObject>.fromOpaque(data).release() }
}

/// The callback of a source that runs once. Its `user_data` is a boxed `() -> Void`.
package let callBoxedClosureOnce: @convention(c) @Sendable (gpointer?) -> gboolean = { data in
  Box<() -> Void>.borrow(data)?()
  return 0
}

package typealias ErrorSlot = UnsafeMutablePointer<UnsafeMutablePointer<GError>?>

/// A copy of a GError.
package struct GLibError: Error, Sendable {
  package let domain: GQuark
  package let code: Int32
  package let message: String

  package init(_ error: GError) {
    domain = error.domain
    code = error.code
    message = String(glib: error.message)
  }

  package static func check<Value>(_ call: (ErrorSlot) -> Value) throws(GLibError) -> Value {
    var error: UnsafeMutablePointer<GError>?
    let value = call(&error)
    guard let error else { return value }
    defer { g_error_free(error) }
    throw GLibError(error.pointee)
  }
}

extension String {
  /// Copies a C string from GLib. NULL becomes the empty string.
  package init(glib text: UnsafePointer<CChar>?) { self = text.map { String(cString: $0) } ?? "" }
}
