import WhorlCAdwaita
import WhorlGLib
import WhorlGTK
import WhorlSystem
import WhorlWire

/// One line of a list, with its controls.
struct Row {
  enum Control {
    case button(String, @MainActor () -> Void)
    /// The action gets the state that the user wants. The switch shows it only once the daemon has agreed.
    case toggle(isOn: Bool, @MainActor (Bool) -> Void)
    /// A menu, and a button that acts on the index of the choice.
    case choice([String], button: String, @MainActor (Int) -> Void)
  }

  let title: String
  let subtitle: String
  let controls: [Control]

  init(_ title: String, _ details: [String?] = [], controls: [Control] = []) {
    self.title = title.printable()
    subtitle = details.compactMap { $0?.printable() }.filter { !$0.isEmpty }.joined(separator: " · ")
    self.controls = controls
  }

  /// Tells two rows apart that would look different.
  fileprivate var appearance: String {
    let states = controls.map { control in
      switch control {
      case .button(let title, _): title
      case .toggle(let isOn, _): String(isOn)
      case .choice(let choices, _, _): choices.joined()
      }
    }
    return ([title, subtitle] + states).joined(separator: "\n")
  }
}

/// A titled list of rows. A long list gets a search field, and shows its first matches.
@MainActor final class RowGroup {
  private static let mostRows = 100

  let widget: Object
  private let search = Object(gtk_search_entry_get_type(), ["valign": GTK_ALIGN_CENTER.rawValue, "visible": false])
  private let emptyText: String
  private var rows: [Row] = []
  private var shown: [(row: Row, widget: Object)] = []
  private var latestLoad = 0

  init(_ title: String, description: String = "", whenEmpty emptyText: String = "") {
    self.emptyText = emptyText
    widget = Object(
      adw_preferences_group_get_type(),
      ["title": title.escapedForMarkup, "description": description.escapedForMarkup, "header-suffix": search])
    search.setAccessibleName(tr("Search"))
    search.on("search-changed") { [unowned self] in draw() }
  }

  /// Fetches something on another thread, and shows the rows that `describe` makes of it, or the error.
  func load<Value: Sendable>(
    _ fetch: @escaping @Sendable () throws -> Value, _ describe: @escaping @MainActor (Value) -> [Row]
  ) {
    latestLoad += 1
    inBackground(fetch) { [self, thisLoad = latestLoad] result in
      guard thisLoad == latestLoad else { return }
      switch result {
      case .success(let value): rows = describe(value)
      case .failure(let refusal): rows = [Row(refusal.message)]
      }
      draw()
    }
  }

  private func draw() {
    search.set("visible", rows.count > 12)
    let wanted = rows.count > 12 ? String(glib: gtk_editable_get_text(search.opaque)).lowercased().words : []
    let matches = rows.filter { row in
      wanted.allSatisfy { strstr((row.title + " " + row.subtitle).lowercased(), $0) != nil }
    }
    var visible = Array(matches.prefix(Self.mostRows))
    if matches.count > visible.count {
      visible.append(Row(tr("%1 more. Search to find them.", String(matches.count - visible.count))))
    }
    if visible.isEmpty { visible = [Row(rows.isEmpty ? emptyText : tr("Nothing matches."))] }

    // Keep the widgets of the rows that have not changed, and with them the keyboard's focus.
    let unchanged = zip(shown, visible).prefix { $0.row.appearance == $1.appearance }.count
    for old in shown[unchanged...] { adw_preferences_group_remove(widget.pointer(), old.widget.pointer()) }
    shown = zip(visible, shown.prefix(unchanged)).map { ($0, $1.widget) }
    for row in visible[unchanged...] {
      let rowWidget = makeWidget(for: row, at: shown.count)
      adw_preferences_group_add(widget.pointer(), rowWidget.pointer())
      shown.append((row, rowWidget))
    }
  }

  private func makeWidget(for row: Row, at index: Int) -> Object {
    let widget = Object(
      adw_action_row_get_type(), ["title": row.title.escapedForMarkup, "subtitle": row.subtitle.escapedForMarkup])
    for (position, control) in row.controls.enumerated() {
      // Look the action up when it is needed. Two rows can look alike, and the widget may by then stand for the other.
      let parts = Self.makeWidgets(for: control, of: row) { [unowned self] in shown[index].row.controls[position] }
      for part in parts { adw_action_row_add_suffix(widget.pointer(), part.pointer()) }
    }
    return widget
  }

  private static func makeWidgets(for control: Row.Control, of row: Row, latest: @escaping () -> Row.Control)
    -> [Object]
  {
    switch control {
    case .button(let title, _):
      let button = Object.button(title) { if case .button(_, let action) = latest() { action() } }
      button.setAccessibleDescription(row.title)
      return [button]
    case .toggle(let isOn, let action):
      let toggle = Object(gtk_switch_get_type(), ["active": isOn, "valign": GTK_ALIGN_CENTER.rawValue])
      toggle.setAccessibleName(row.title)
      toggle.on("notify::active") {
        guard toggle.isTrue("active") != isOn else { return }
        MainLoop.post { toggle.set("active", isOn) }
        action(!isOn)
      }
      return [toggle]
    case .choice(let choices, let title, let action):
      let list = Object(gtk_string_list_get_type())
      for choice in choices { gtk_string_list_append(list.opaque, choice) }
      let menu = Object(gtk_drop_down_get_type(), ["valign": GTK_ALIGN_CENTER.rawValue])
      gtk_drop_down_set_model(menu.opaque, list.opaque)
      menu.setAccessibleName(row.title)
      return [
        menu, .button(title, classes: ["suggested-action"]) { action(Int(gtk_drop_down_get_selected(menu.opaque))) },
      ]
    }
  }
}
