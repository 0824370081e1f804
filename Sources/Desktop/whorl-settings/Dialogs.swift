import WhorlCAdwaita
import WhorlGTK
import WhorlSystem
import WhorlWire

/// Opens the settings' dialogs, and runs the requests that need them.
@MainActor struct Dialogs {
  private let parent: Object
  /// Called after every request, whatever its result.
  let afterChange: @MainActor () -> Void

  init(over parent: Object, afterChange: @escaping @MainActor () -> Void) {
    self.parent = parent
    self.afterChange = afterChange
  }

  /// Runs a request. `heading` says what it is for, and `warning` is shown with the question for the password.
  func run(_ operation: Operation, heading: String, warning: String = "") {
    Conversation(heading: heading, warning: warning, dialogs: self).start(Request(operation))
  }

  /// Reports a failure, unless the user has cancelled, and has the page brought up to date.
  func finish(_ heading: String, with refusal: Refusal?) {
    afterChange()
    guard let refusal, refusal.cause != .userCancel, refusal.cause != .appCancel else { return }
    tell(heading, refusal.message)
  }

  func tell(_ heading: String, _ text: String) { _ = open(heading, text, closeTitle: tr("Close")) { _ in } }

  /// Opens a dialog. `respond` is told whether the button with `acceptTitle` was pressed.
  func open(
    _ heading: String, _ text: String, child: Object? = nil, closeTitle: String = tr("Cancel"),
    acceptTitle: String? = nil,
    respond: @escaping @MainActor (Bool) -> Void
  ) -> Object {
    let dialog = Object(
      adw_message_dialog_get_type(), ["transient-for": parent, "modal": true, "heading": heading, "body": text])
    if let child { dialog.set("extra-child", child) }
    adw_message_dialog_add_response(dialog.pointer(), "close", closeTitle)
    if let acceptTitle {
      adw_message_dialog_add_response(dialog.pointer(), "accept", acceptTitle)
      adw_message_dialog_set_response_appearance(dialog.pointer(), "accept", ADW_RESPONSE_SUGGESTED)
    }
    dialog.handle("response") { arguments in
      respond(arguments.first?.text == "accept")
      return false
    }
    gtk_window_present(dialog.pointer())
    return dialog
  }
}
