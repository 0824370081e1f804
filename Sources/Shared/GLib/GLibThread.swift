import WhorlCGLib
import WhorlSystem

/// The thread on which GDBus does its work and calls back. Work posted to it runs in order.
final class GLibThread: @unchecked Sendable {
  static let bus = GLibThread()

  private let context = g_main_context_new()

  private init() {
    startThread { [self] in
      g_main_context_push_thread_default(context)
      while true { g_main_context_iteration(context, 1) }
    }
  }

  func post(_ body: @escaping @Sendable () -> Void) {
    let source = g_idle_source_new()
    g_source_set_priority(source, G_PRIORITY_DEFAULT)
    g_source_set_callback(source, callBoxedClosureOnce, Box<() -> Void>.retain(body), releaseBox)
    g_source_attach(source, context)
    g_source_unref(source)
  }
}
