import WhorlCAdwaita
import WhorlClient
import WhorlGTK
import WhorlSheetModel
import WhorlSystem
import WhorlWire

/// Draws a `SheetContent`, and reports what the user does. It decides nothing.
@MainActor final class SheetWindow {
  enum Action {
    case focus(Bool)
    case choose(account: Int)
    case click, submit, scanAgain, fallBack, cancel, cancelAll
  }

  private static let style = """
    .sheet { padding: 24px 24px 16px; min-width: 23em; }
    .overlay { border-radius: 14px; border: 1px solid alpha(currentColor, 0.25); }
    .status { min-height: 2.8em; }
    """

  /// Asked about each key. Returns true if the window may act on it.
  var onKey: (_ endsTyping: Bool) -> Bool = { _ in false }

  private let report: @MainActor (Action) -> Void
  private let window = Object(
    adw_window_get_type(), ["resizable": false, "accessible-role": GTK_ACCESSIBLE_ROLE_ALERT_DIALOG.rawValue])
  private let icon = Object(gtk_image_get_type())
  private let appName = Object.paragraph("heading")
  private let sentence = Object.paragraph()
  private let details = Object.paragraph()
  private let fingerprint = FingerprintView(size: 88)
  private let status = Object.paragraph("status")
  private let hiddenField = TextField(isSecret: true)
  private let visibleField = TextField(isSecret: false)
  private let problem = Object.paragraph("error")
  private let origin = Object.paragraph("caption", "dim-label")
  private let queueLength = Object(gtk_label_get_type(), classes: ["caption"])
  private lazy var queueRow = Object.row(
    spacing: 6, [queueLength, button(tr("Cancel All"), .cancelAll, classes: ["flat", "caption-heading"])])
  private lazy var scanAgain = button(tr("Try Again"), .scanAgain)
  private lazy var cancel = button("", .cancel)
  private lazy var fallBack = button("", .fallBack)
  private lazy var submit = button("", .submit, classes: ["suggested-action"])
  private lazy var accounts = AccountList { [report] in report(.choose(account: $0)) }
  private var shown: SheetContent?
  private var isOverlay = false
  private var reappearance: MainLoop.Source?

  init(report: @escaping @MainActor (Action) -> Void) {
    self.report = report
    layOut()
    listen()
    isOverlay = LayerShell.makeOverlay(of: window)
    window.setClass("overlay", isOverlay)
  }

  var hasText: Bool { !field.isEmpty }

  func takeText() -> SecretBytes { field.takeText() }

  /// GNOME gives the focus to a window that appears, but not to one that only asks for it.
  func bringToFront() {
    window.set("visible", false)
    gtk_window_present(window.pointer())
  }

  func show(_ content: SheetContent?) {
    let earlier = exchange(&shown, with: content)
    guard let content else { return window.set("visible", false) }
    if content.token != earlier?.token { accounts.show(content.purpose.accounts) }
    if content.token != earlier?.token || content.purpose.account != earlier?.purpose.account { showRequest(content) }
    showState(content)
    showField(content, isNew: content.token != earlier?.token || content.question?.label != earlier?.question?.label)
    let news = [(content.status, earlier?.status), (content.problem ?? "", earlier?.problem)]
    for (text, before) in news where text != before && !text.isEmpty { window.announce(text) }
    if earlier == nil { gtk_window_present(window.pointer()) }
  }

  private func reappearSoon() {
    window.set("visible", false)
    reappearance = MainLoop.Source(after: .milliseconds(500)) { [unowned self] in if shown != nil { bringToFront() } }
  }

  // MARK: Drawing

  private var field: TextField { shown?.question?.isSecret == false ? visibleField : hiddenField }

  private func showRequest(_ content: SheetContent) {
    let purpose = content.purpose
    let app = App(behind: purpose)
    icon.showIcon(app.icon)
    icon.set("pixel-size", app.icon.hasSuffix("-symbolic") ? 24 : 48)
    appName.showText(app.name)
    sentence.showText(purpose.sentence)
    // A long name is shown whole, so it gets smaller type.
    sentence.setClass("title-3", purpose.sentence.count <= 80)
    details.showText(content.details.joined(separator: "\n"))
    origin.showText(purpose.origin(besides: app))
    window.set("title", app.name + ": " + purpose.sentence)
    window.setAccessibleDescription(content.details.joined(separator: " "))
  }

  private func showState(_ content: SheetContent) {
    fingerprint.show(content.mark)
    status.set("label", content.status)
    problem.showText(content.problem)
    scanAgain.set("visible", content.canScanAgain)
    setTitle(content.cancelTitle, of: cancel)
    setTitle(content.fallbackTitle, of: fallBack)
    setTitle(content.question == nil ? nil : content.submitTitle, of: submit)
    accounts.widget.set("sensitive", !content.hasEnded)
    fallBack.set("sensitive", !content.hasEnded)
    submit.set("sensitive", content.takesText)
    queueRow.set("visible", content.requestsBehind > 0)
    queueLength.set("label", tr("Requests behind this one: %1", String(content.requestsBehind)))
  }

  private func showField(_ content: SheetContent, isNew: Bool) {
    let label = String((content.question?.label ?? "").printable().trimmed.reversed().drop { $0 == ":" }.reversed())
    for each in [hiddenField, visibleField] {
      // What was typed for one request or question must never become the answer to the next.
      if isNew || content.hasEnded { each.clear() }
      each.widget.set("visible", content.question != nil && each === field)
      // An input method can put text into a field without any key event.
      each.widget.set("editable", content.takesKeys && content.takesText)
      each.widget.set("placeholder-text", label)
      each.widget.setAccessibleName(label)
    }
    // With no field, keep the focus off the buttons, where a space would press one.
    guard isNew || gtk_window_get_focus(window.pointer()).map({ gtk_widget_is_visible($0) == 0 }) ?? true else {
      return
    }
    fingerprint.widget.set("focusable", content.question == nil)
    gtk_widget_grab_focus((content.question == nil ? fingerprint.widget : field.widget).pointer())
  }

  /// A program's own title may be long, so it wraps instead of widening the sheet.
  private func setTitle(_ title: String?, of button: Object) {
    button.showText(title)
    guard title != nil, let label = OpaquePointer(gtk_button_get_child(button.pointer())) else { return }
    gtk_label_set_wrap(label, 1)
    gtk_label_set_wrap_mode(label, PANGO_WRAP_WORD_CHAR)
    gtk_label_set_max_width_chars(label, 16)
  }

  // MARK: Building

  private func button(_ title: String, _ action: Action, classes: [String] = []) -> Object {
    .button(title, classes: classes) { [report] in report(action) }
  }

  private func layOut() {
    let provider = Object(gtk_css_provider_get_type())
    gtk_css_provider_load_from_data(provider.pointer(), Self.style, -1)
    gtk_style_context_add_provider_for_display(
      gdk_display_get_default(), provider.opaque, guint(GTK_STYLE_PROVIDER_PRIORITY_APPLICATION))

    let buttons = Object.row(spacing: 10, [cancel, fallBack, submit])
    buttons.set("homogeneous", true)
    for each in [scanAgain, queueRow] { each.set("halign", GTK_ALIGN_CENTER.rawValue) }
    let parts: [Object] = [
      .column(spacing: 6, [icon, appName]), .column(spacing: 6, [sentence, details, accounts.widget]),
      .column(spacing: 8, [fingerprint.widget, status, scanAgain]),
      .column(spacing: 10, [hiddenField.widget, visibleField.widget, problem, buttons, origin, queueRow]),
    ]
    let content = Object.column(spacing: 16, parts, classes: ["sheet"])
    window.set("content", Object(gtk_window_handle_get_type(), ["child": content]))
  }

  private func listen() {
    window.on("notify::is-active") { [unowned self] in
      // Report on the next turn of the loop, since this also fires in the middle of showing or hiding the window.
      MainLoop.post { self.report(.focus(self.window.isTrue("is-active"))) }
    }
    window.handle("close-request") { [unowned self] _ in
      // Only the compositor closes an overlay, as when its monitor is unplugged.
      if isOverlay { reappearSoon() } else { report(.cancel) }
      return true
    }
    for each in [hiddenField, visibleField] { each.widget.on("activate") { [report] in report(.submit) } }

    let keys = Object(gtk_event_controller_key_get_type(), ["propagation-phase": GTK_PHASE_CAPTURE.rawValue])
    keys.handle("key-pressed") { [unowned self] arguments in
      let key = Int32(truncatingIfNeeded: arguments.first?.number ?? 0)
      guard onKey([GDK_KEY_Return, GDK_KEY_KP_Enter, GDK_KEY_Escape].contains(key)) else { return true }
      if key == GDK_KEY_Escape { report(.cancel) }
      return key == GDK_KEY_Escape
    }
    let clicks = Object(gtk_gesture_click_get_type(), ["propagation-phase": GTK_PHASE_CAPTURE.rawValue])
    clicks.on("pressed") { [report] in report(.click) }
    // The window takes over a reference to each controller.
    for each in [keys, clicks] {
      gtk_widget_add_controller(window.pointer(), OpaquePointer(g_object_ref(each.pointer())))
    }
  }
}

extension Purpose {
  /// The executable and the process, without what the app's line says already.
  fileprivate func origin(besides app: App) -> String {
    guard !isFromUnknownProgram else { return tr("Whorl cannot tell which program is asking.") }
    let source = flatpakID.map { tr("Flatpak %1", $0) } ?? withoutDeletedMark(program).printable(limit: 300)
    return source == app.name ? tr("Process %1", String(pid)) : tr("%1, process %2", source, String(pid))
  }
}
