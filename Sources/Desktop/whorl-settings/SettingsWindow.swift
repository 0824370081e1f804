import WhorlCAdwaita
import WhorlGTK
import WhorlWire

/// One page of the settings.
@MainActor protocol Page: AnyObject {
  var title: String { get }
  var iconName: String { get }
  var groups: [RowGroup] { get }
  /// Asks the daemon again, and shows its answer when that comes.
  func reload()
}

@MainActor final class SettingsWindow {
  private let window = Object(
    adw_preferences_window_get_type(),
    ["title": tr("Fingerprint"), "search-enabled": false, "default-width": 760, "default-height": 680])
  private var pages: [(page: any Page, widget: Object)] = []

  init(of application: Object) {
    window.set("application", application)
    let dialogs = Dialogs(over: window) { [unowned self] in reloadShowingPage() }
    let all: [any Page] = [
      FingersPage(dialogs), KeysPage(dialogs), SecretsPage(dialogs), HistoryPage(), ProblemsPage(),
    ]
    for page in all {
      let widget = Object(adw_preferences_page_get_type(), ["title": page.title, "icon-name": page.iconName])
      for group in page.groups { adw_preferences_page_add(widget.pointer(), group.widget.pointer()) }
      widget.on("map") { page.reload() }
      adw_preferences_window_add(window.pointer(), widget.pointer())
      pages.append((page, widget))
    }
    // The user may have changed something in a terminal meanwhile.
    window.on("notify::is-active") { [unowned self] in if window.isTrue("is-active") { reloadShowingPage() } }
  }

  func present() { gtk_window_present(window.pointer()) }

  private func reloadShowingPage() {
    for (page, widget) in pages where gtk_widget_get_mapped(widget.pointer()) != 0 { page.reload() }
  }
}
