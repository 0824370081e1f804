import WhorlCGLib
import WhorlSystem

/// A thread that runs a GLib main context. Work posted to it runs in order.
package final class GLibThread: @unchecked Sendable {
  /// The thread for libfprint, which works only on GLib's global default context.
  package static let global = GLibThread(g_main_context_default())
  /// The thread for GDBus. It is separate from libfprint's, which image matching blocks for seconds.
  static let bus = GLibThread(g_main_context_new())

  private let context: OpaquePointer?

  private init(_ context: OpaquePointer?) {
    self.context = context
    startThread { [self] in
      if self.context != g_main_context_default() { g_main_context_push_thread_default(self.context) }
      while true { g_main_context_iteration(self.context, 1) }
    }
  }

  package func post(_ body: @escaping @Sendable () -> Void) { attach(g_idle_source_new(), body) }

  package func post(after delay: Duration, _ body: @escaping @Sendable () -> Void) {
    attach(g_timeout_source_new(guint(clamping: delay.milliseconds)), body)
  }

  private func attach(_ source: UnsafeMutablePointer<GSource>?, _ body: @escaping () -> Void) {
    g_source_set_priority(source, G_PRIORITY_DEFAULT)
    g_source_set_callback(
      source,
      { data in
        Box<() -> Void>.borrow(data)?()
        return 0
      }, Box.retain(body), releaseBox)
    g_source_attach(source, context)
    g_source_unref(source)
  }
}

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

/// The completion of any GIO-style call. Its `user_data` is a boxed `(OpaquePointer?) -> Void`, which gets the result.
package let callBoxedCompletion:
  @convention(c) @Sendable (UnsafeMutablePointer<GObject>?, OpaquePointer?, gpointer?) -> Void = {
    Box<(OpaquePointer?) -> Void>.take($2)?($1)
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
