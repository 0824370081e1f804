import WhorlCSystem
import WhorlGTK

/// gtk4-layer-shell, if it has been preloaded. On sway and KDE it puts a window above a full-screen app, with the
/// keyboard. GNOME and X11 have no such layer, and give a new window the focus anyway.
@MainActor enum LayerShell {
  private typealias Setter = @convention(c) (OpaquePointer?, Int32) -> Void

  /// Call before the window is first shown. Returns false if it stays an ordinary window.
  static func makeOverlay(of window: Object) -> Bool {
    guard let isSupported = function("gtk_layer_is_supported", as: (@convention(c) () -> Int32).self),
      let initialize = function("gtk_layer_init_for_window", as: (@convention(c) (OpaquePointer?) -> Void).self),
      let setLayer = function("gtk_layer_set_layer", as: Setter.self),
      let setKeyboardMode = function("gtk_layer_set_keyboard_mode", as: Setter.self), isSupported() != 0
    else { return false }
    let (overlayLayer, exclusiveKeyboard): (Int32, Int32) = (3, 1)
    initialize(window.opaque)
    setLayer(window.opaque, overlayLayer)
    setKeyboardMode(window.opaque, exclusiveKeyboard)
    return true
  }

  private static func function<Function>(_ name: String, as type: Function.Type) -> Function? {
    whorl_loaded_symbol(name).map { unsafeBitCast($0, to: type) }
  }
}
