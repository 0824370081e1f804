import WhorlCAdwaita
import WhorlCSystem
import WhorlSystem

// An empty GTK window, against which the benchmark measures the sheet. It says when it has the focus, and exits.

// Use the sheet's renderer. GTK's default would draw with OpenGL, which is slow without a graphics card.
setenv("GSK_RENDERER", "cairo", 1)
gtk_init()
let window = UnsafeMutableRawPointer(gtk_window_new())?.assumingMemoryBound(to: GtkWindow.self)
gtk_window_present(window)
while gtk_window_is_active(window) == 0 { g_main_context_iteration(nil, 1) }
printOutput("ready")
