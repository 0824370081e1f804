import WhorlCAdwaita
import WhorlGLib

/// A reference to a GObject, such as a widget. It is made and changed through its properties, by the names in GTK's
/// documentation.
@MainActor package final class Object {
  private nonisolated(unsafe) let raw: UnsafeMutableRawPointer?

  /// `classes` are a widget's CSS classes.
  package init(_ type: GType, _ properties: KeyValuePairs<String, any PropertyValue> = [:], classes: [String] = []) {
    let copies = properties.map { g_strdup($0.key) }
    var names = copies.map { UnsafePointer($0) }
    var values = properties.map(\.value.asGValue)
    defer {
      for copy in copies { g_free(copy) }
      for index in values.indices { g_value_unset(&values[index]) }
    }
    raw = UnsafeMutableRawPointer(g_object_new_with_properties(type, guint(names.count), &names, values))
    // A new widget's reference is floating, and a new window's belongs to GTK. Any other object's is this one's already.
    if g_type_is_a(type, g_initially_unowned_get_type()) != 0 { g_object_ref_sink(raw) }
    for name in classes { gtk_widget_add_css_class(pointer(), name) }
  }

  /// Takes a further reference to an object that GTK has made.
  init(retaining object: OpaquePointer?) { raw = g_object_ref(UnsafeMutableRawPointer(object)) }

  /// A background thread can be the last to hold a closure, and with it this object. Disposing of a widget runs GTK's
  /// code and our signal handlers, so that is always left to the main loop.
  deinit { g_idle_add_full(G_PRIORITY_DEFAULT, { _ in 0 }, raw, g_object_unref) }

  /// The object as the C type that a function takes.
  package func pointer<Pointee>() -> UnsafeMutablePointer<Pointee>? { raw?.assumingMemoryBound(to: Pointee.self) }

  /// The object as an interface or a final class, whose C types are opaque.
  package var opaque: OpaquePointer? { OpaquePointer(raw) }

  package func set(_ name: String, _ value: some PropertyValue) {
    var value = value.asGValue
    defer { g_value_unset(&value) }
    g_object_set_property(pointer(), name, &value)
  }

  package func isTrue(_ name: String) -> Bool {
    var value = false.asGValue
    g_object_get_property(pointer(), name, &value)
    return g_value_get_boolean(&value) != 0
  }

  // MARK: Signals

  private typealias Handler = @MainActor ([GValue]) -> Bool

  package func on(_ signal: String, _ action: @escaping @MainActor () -> Void) {
    handle(signal) { _ in
      action()
      return false
    }
  }

  /// `handler` gets the signal's arguments, without the object itself. For an event, it returns true to stop it.
  package func handle(_ signal: String, _ handler: @escaping @MainActor ([GValue]) -> Bool) {
    let box = Box<Handler>.retain(handler)
    let closure = g_closure_new_simple(guint(MemoryLayout<GClosure>.size), box)
    g_closure_set_marshal(closure) { closure, result, count, arguments, _, _ in
      let values = Array(UnsafeBufferPointer(start: arguments, count: Int(count)).dropFirst())
      guard let handler = Box<Handler>.borrow(closure?.pointee.data) else { return }
      let isHandled = MainActor.assumeIsolated { handler(values) }
      if let result, result.pointee.g_type == g_type_from_name("gboolean") {
        g_value_set_boolean(result, isHandled ? 1 : 0)
      }
    }
    g_closure_add_finalize_notifier(closure, box) { data, _ in releaseBox(data) }
    g_signal_connect_closure(raw, signal, closure, 0)
  }
}

@MainActor package protocol PropertyValue {
  /// A new value, which the caller unsets. GObject converts it to the property's own type, such as an enumeration.
  var asGValue: GValue { get }
}

extension GValue {
  fileprivate init(ofType type: GType, _ fill: (UnsafeMutablePointer<GValue>) -> Void) {
    self.init()
    g_value_init(&self, type)
    fill(&self)
  }

  package var number: UInt32 { withUnsafePointer(to: self) { g_value_get_uint($0) } }
  package var text: String { String(glib: cString) }
  var cString: UnsafePointer<CChar>? { withUnsafePointer(to: self) { g_value_get_string($0) } }
  var integer: Int { withUnsafePointer(to: self) { Int(g_value_get_int($0)) } }
  var address: UnsafeMutableRawPointer? { withUnsafePointer(to: self) { g_value_get_pointer($0) } }
}

extension Bool: PropertyValue {
  package var asGValue: GValue {
    GValue(ofType: g_type_from_name("gboolean")) { g_value_set_boolean($0, self ? 1 : 0) }
  }
}

extension Int: PropertyValue {
  package var asGValue: GValue {
    GValue(ofType: g_type_from_name("gint")) { g_value_set_int($0, gint(clamping: self)) }
  }
}

/// The raw value of one of GTK's enumerations.
extension UInt32: PropertyValue {
  package var asGValue: GValue { Int(self).asGValue }
}

extension String: PropertyValue {
  package var asGValue: GValue { GValue(ofType: g_type_from_name("gchararray")) { g_value_set_string($0, self) } }
}

extension Object: PropertyValue {
  package var asGValue: GValue { GValue(ofType: g_object_get_type()) { g_value_set_object($0, raw) } }
}
