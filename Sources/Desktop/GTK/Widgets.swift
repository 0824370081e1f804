import WhorlCAdwaita
import WhorlCSystem
import WhorlGLib
import WhorlWire

/// The few kinds of widget that both windows use. None of them reads markup, so a name is always shown as text.
extension Object {
  package static func column(spacing: Int, _ children: [Object], classes: [String] = []) -> Object {
    box(GTK_ORIENTATION_VERTICAL, spacing: spacing, children, classes: classes)
  }

  package static func row(spacing: Int, _ children: [Object]) -> Object {
    box(GTK_ORIENTATION_HORIZONTAL, spacing: spacing, children, classes: [])
  }

  private static func box(_ orientation: GtkOrientation, spacing: Int, _ children: [Object], classes: [String])
    -> Object
  {
    let box = Object(gtk_box_get_type(), ["orientation": orientation.rawValue, "spacing": spacing], classes: classes)
    for child in children { gtk_box_append(box.pointer(), child.pointer()) }
    return box
  }

  /// Centred text that wraps, also in the middle of a long word, and takes its width from the window.
  package static func paragraph(_ classes: String...) -> Object {
    let label = Object(
      gtk_label_get_type(),
      [
        "wrap": true, "wrap-mode": PANGO_WRAP_WORD_CHAR.rawValue, "justify": GTK_JUSTIFY_CENTER.rawValue,
        "max-width-chars": 1, "overflow": GTK_OVERFLOW_HIDDEN.rawValue,
      ], classes: classes)
    // Insert no hyphen where a word is broken, since it would read as a part of a host's name or a path.
    let attributes = pango_attr_list_new()
    pango_attr_list_insert(attributes, pango_attr_insert_hyphens_new(0))
    gtk_label_set_attributes(label.opaque, attributes)
    pango_attr_list_unref(attributes)
    return label
  }

  package static func button(_ title: String, classes: [String] = [], action: @escaping @MainActor () -> Void) -> Object
  {
    let button = Object(gtk_button_get_type(), ["label": title, "valign": GTK_ALIGN_CENTER.rawValue], classes: classes)
    button.on("clicked", action)
    return button
  }

  /// Sets the text of a label or a button, and hides the widget if there is none.
  package func showText(_ text: String?) {
    set("label", text ?? "")
    set("visible", text?.isEmpty == false)
  }

  package func setClass(_ name: String, _ isWanted: Bool) {
    if isWanted { gtk_widget_add_css_class(pointer(), name) } else { gtk_widget_remove_css_class(pointer(), name) }
  }

  /// `icon` is a name in the icon theme, or a file's path, as in a desktop entry.
  package func showIcon(_ icon: String) {
    if icon.hasPrefix("/") { gtk_image_set_from_file(opaque, icon) } else { gtk_image_set_from_icon_name(opaque, icon) }
  }

  // MARK: For screen readers

  package func setAccessibleName(_ text: String) { setAccessible(GTK_ACCESSIBLE_PROPERTY_LABEL, text) }
  package func setAccessibleDescription(_ text: String) { setAccessible(GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, text) }

  private func setAccessible(_ property: GtkAccessibleProperty, _ text: String) {
    var property = property
    var value = text.asGValue
    defer { g_value_unset(&value) }
    gtk_accessible_update_property_value(opaque, 1, &property, &value)
  }

  /// Has a screen reader speak the text now. GTK can do that from version 4.14 on.
  package func announce(_ text: String) {
    typealias Announce = @convention(c) (OpaquePointer?, UnsafePointer<CChar>, Int32) -> Void
    guard let function = whorl_loaded_symbol("gtk_accessible_announce"), isOnAccessibilityBus else { return }
    let mediumPriority: Int32 = 1
    unsafeBitCast(function, to: Announce.self)(opaque, text, mediumPriority)
  }

  /// Where there is no accessibility bus, GTK uses a stand-in for it, and an announcement to that crashes GTK 4.18.
  private var isOnAccessibilityBus: Bool {
    typealias GetContext = @convention(c) (OpaquePointer?) -> UnsafeMutableRawPointer?
    guard let function = whorl_loaded_symbol("gtk_accessible_get_at_context"),
      let context = unsafeBitCast(function, to: GetContext.self)(opaque)
    else { return false }
    defer { g_object_unref(context) }
    return String(cString: g_type_name_from_instance(context.assumingMemoryBound(to: GTypeInstance.self)))
      == "GtkAtSpiContext"
  }
}
