import WhorlCAdwaita
import WhorlCSystem
import WhorlGLib
import WhorlSystem
import WhorlWire

/// GTK's main loop. It runs on the main thread, but does not run Swift's tasks, so code for it takes callbacks.
package enum MainLoop {
  /// Connects to the display. Returns false if there is none.
  @MainActor package static func start(programName: String) -> Bool {
    useLocale()
    g_set_prgname(programName)
    // Loading a graphics driver would take longer than drawing these small windows ever does.
    setenv("GSK_RENDERER", "cairo", 0)
    var debugFlags: [String] = []
    // GTK loads the driver even for that renderer, unless OpenGL is switched off. The switch has moved in GTK 4.16.
    if gtk_get_minor_version() >= 16 { setenv("GDK_DISABLE", "gl", 0) } else { debugFlags.append("gl-disable") }
    if !isPortalRunning {
      // Read the theme from GSettings instead. A portal that has yet to be started can take 25 s to fail.
      setenv("ADW_DISABLE_PORTAL", "1", 0)
      // An older GTK uses no portal outside a sandbox, and complains of this flag.
      if gtk_get_minor_version() >= 12 { debugFlags.append("no-portals") }
    }
    setenv("GDK_DEBUG", debugFlags.joined(separator: ","), 0)
    guard gtk_init_check() != 0 else { return false }
    adw_init()
    // Passwords pass through this process. This comes last, because the portal refuses a caller that it cannot inspect.
    whorl_forbid_dumps()
    return true
  }

  @MainActor package static func run() -> Never { while true { g_main_context_iteration(nil, 1) } }

  /// Runs `action` on the main thread. Any thread may call this.
  package static func post(_ action: @escaping @MainActor () -> Void) {
    let call: () -> Void = { MainActor.assumeIsolated(action) }
    g_idle_add_full(G_PRIORITY_DEFAULT, callBoxedClosureOnce, Box.retain(call), releaseBox)
  }

  private static var isPortalRunning: Bool {
    // Keep the connection, which GTK is about to use too.
    guard let bus = g_bus_get_sync(G_BUS_TYPE_SESSION, nil, nil) else { return false }
    var name = g_variant_new_string("org.freedesktop.portal.Desktop")
    let reply = g_dbus_connection_call_sync(
      bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus", "GetNameOwner",
      g_variant_new_tuple(&name, 1), nil, GDBusCallFlags(rawValue: 0), 1000, nil, nil)
    defer { if let reply { g_variant_unref(reply) } }
    return reply != nil
  }

  /// A timer, or a watch on a descriptor. It lasts until this object is released.
  @MainActor package final class Source {
    private nonisolated(unsafe) let source: UnsafeMutablePointer<GSource>?

    package init(after delay: Duration, _ action: @escaping @MainActor () -> Void) {
      let call: () -> Void = { MainActor.assumeIsolated(action) }
      let id = g_timeout_add_full(
        G_PRIORITY_DEFAULT, guint(clamping: delay.milliseconds), callBoxedClosureOnce, Box.retain(call), releaseBox)
      source = g_source_ref(g_main_context_find_source_by_id(nil, id))
    }

    package init(watching descriptor: Descriptor, _ action: @escaping @MainActor () -> Void) {
      let call: () -> Void = { withExtendedLifetime(descriptor) { MainActor.assumeIsolated(action) } }
      let id = g_unix_fd_add_full(
        G_PRIORITY_DEFAULT, descriptor.number, G_IO_IN,
        { _, _, data in
          Box<() -> Void>.borrow(data)?()
          return 1
        }, Box.retain(call), releaseBox)
      source = g_source_ref(g_main_context_find_source_by_id(nil, id))
    }

    deinit {
      g_source_destroy(source)
      g_source_unref(source)
    }
  }
}
