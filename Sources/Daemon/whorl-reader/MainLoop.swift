import WhorlCGLib
import WhorlGLib
import WhorlSystem
import WhorlWire

/// GLib's global default main context, the only one that libfprint works on. All of this program runs there.
enum MainLoop {
  static func run(after delay: Duration, _ body: @escaping () -> Void) {
    g_timeout_add_full(
      G_PRIORITY_DEFAULT, guint(clamping: delay.milliseconds), callBoxedClosureOnce, Box.retain(body), releaseBox)
  }

  /// Calls `body` whenever the descriptor has input, or has been closed at its other end.
  static func watch(_ descriptor: Descriptor, _ body: @escaping () -> Void) {
    let callAndKeep: GUnixFDSourceFunc = { _, _, data in
      Box<() -> Void>.borrow(data)?()
      return 1
    }
    g_unix_fd_add_full(G_PRIORITY_DEFAULT, descriptor.number, G_IO_IN, callAndKeep, Box.retain(body), releaseBox)
  }

  static func runForEver() -> Never { while true { g_main_context_iteration(nil, 1) } }
}
