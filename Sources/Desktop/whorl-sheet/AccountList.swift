import WhorlCAdwaita
import WhorlGTK
import WhorlWire

/// The accounts of a passkey's site, of which the user picks one.
@MainActor final class AccountList {
  let widget = Object(
    gtk_scrolled_window_get_type(),
    ["hscrollbar-policy": GTK_POLICY_NEVER.rawValue, "propagate-natural-height": true, "max-content-height": 130])
  private let onChoice: @MainActor (Int) -> Void

  init(onChoice: @escaping @MainActor (Int) -> Void) { self.onChoice = onChoice }

  /// The first one starts as the choice.
  func show(_ accounts: [String]) {
    var buttons: [Object] = []
    for (index, account) in accounts.enumerated() {
      let name = account.printable(limit: 64)
      let label = Object(
        gtk_label_get_type(), ["label": name, "ellipsize": PANGO_ELLIPSIZE_MIDDLE.rawValue, "max-width-chars": 30])
      let button = Object(gtk_check_button_get_type(), ["child": label, "active": index == 0])
      button.setAccessibleName(name)
      if let first = buttons.first { button.set("group", first) }
      button.on("toggled") { [onChoice] in if button.isTrue("active") { onChoice(index) } }
      buttons.append(button)
    }
    let column = Object.column(spacing: 2, buttons)
    column.set("halign", GTK_ALIGN_CENTER.rawValue)
    widget.set("child", column)
    widget.set("visible", !accounts.isEmpty)
  }
}
