import WhorlBus
import WhorlGLib
import WhorlSystem
import WhorlWire

/// One notification on the desktop, through org.freedesktop.Notifications.
@Daemon package final class Notification {
  fileprivate enum Action: String, Sendable {
    case cancel
    /// The specification's name for a click on the notification itself, which is all that dunst and mako offer.
    case open = "default"
    /// The same as `open`, for a server that shows buttons.
    case button = "open"
  }

  package enum Response: Sendable { case open, cancel, dismissed }

  package struct Content: Sendable {
    /// Use only Whorl's own text here. Some desktops read markup in a title, and cannot be asked whether they do.
    let title: String
    /// Plain text, which is escaped if the server reads markup.
    let body: String
    /// The label of the button that does what a click on the notification does; nil for neither.
    package var openTitle: String?
    package var canCancel = false
    /// If true, the desktop does not keep the notification in its list.
    package var isTransient = true

    package init(title: String, body: String) {
      self.title = title
      self.body = body
    }

    /// A notification that has actions stays until it is closed. One with none expires by itself.
    fileprivate var actions: [(Action, label: String)] {
      (openTitle.map { [(.open, $0), (.button, $0)] } ?? []) + (canCancel ? [(.cancel, tr("Cancel"))] : [])
    }
  }

  private static let server = BusObject(
    "org.freedesktop.Notifications", "/org/freedesktop/Notifications", "org.freedesktop.Notifications")

  private let desktop: Desktop
  private let onResponse: @Daemon (Response) -> Void
  private let oneAtATime = Limiter()
  /// The content that should be showing, or nil if the notification should be closed.
  private var wanted: Content?
  /// The server's id for the notification, or 0 while nothing is showing.
  private var id: UInt32 = 0
  /// True after a button has been pressed. Most servers then close the notification and report a dismissal, which is
  /// not passed on.
  private var wasPressed = false
  private var subscription: BusRegistration?
  /// The server's unique name on the bus. Many servers send their signals straight to their client.
  private var serverName: String?

  package init(on desktop: Desktop, onResponse: @escaping @Daemon (Response) -> Void = { _ in }) {
    self.desktop = desktop
    self.onResponse = onResponse
  }

  /// Shows or updates the notification. Returns true if a server has accepted it.
  @discardableResult package func show(_ content: Content) async -> Bool {
    wanted = content
    await update()
    return id != 0
  }

  package func close() async {
    wanted = nil
    await update()
  }

  private func update() async {
    await oneAtATime.enter()
    defer { oneAtATime.leave() }
    guard let bus = await desktop.bus() else { return }
    if let wanted {
      if subscription == nil, !wanted.actions.isEmpty { await listenForPresses(on: bus) }
      id = (try? await send(wanted, on: bus)) ?? id
      wasPressed = false
    } else {
      subscription.take()?.end()
      if id != 0 { _ = try? await bus.call(Self.server, "CloseNotification", [.uint32(id)]) }
      id = 0
    }
  }

  private func send(_ content: Content, on bus: Bus) async throws(BusError) -> UInt32? {
    guard let abilities = await abilities(on: bus) else { return nil }
    serverName = try await bus.call(.bus, "GetNameOwner", [.string(Self.server.service)])[0].text
    let body = abilities.contains(.string("body-markup")) ? content.body.escapedForMarkup : content.body
    let isWaiting = !content.actions.isEmpty
    // A notification that waits for the user gets critical urgency, so that it also shows in "do not disturb".
    let hints: [String: BusValue] = ["urgency": .byte(isWaiting ? 2 : 1), "transient": .bool(content.isTransient)]
    let arguments: [BusValue] = [
      .string("Whorl"), .uint32(id), .string("auth-fingerprint-symbolic"), .string(content.title), .string(body),
      .strings(content.actions.flatMap { [$0.0.rawValue, $0.label] }), .properties(hints), .int32(isWaiting ? 0 : -1),
    ]
    return try await bus.call(Self.server, "Notify", arguments)[0].number
  }

  private func abilities(on bus: Bus) async -> [BusValue]? {
    try? await bus.call(Self.server, "GetCapabilities", timeout: .seconds(2))[0].elements
  }

  private func listenForPresses(on bus: Bus) async {
    subscription = bus.subscribe(to: Self.server.service, directSender: { [weak self] in self?.serverName }) {
      [weak self] in self?.handle($0)
    }
  }

  private func handle(_ signal: BusMessage) {
    let dismissedByUser = BusValue.uint32(2)
    guard signal.interface == Self.server.interface, signal.arguments[0].number == id else { return }
    if signal.member == "ActionInvoked", let action = signal.arguments[1].text.flatMap(Action.init) {
      wasPressed = true
      onResponse(action == .cancel ? .cancel : .open)
    } else if signal.member == "NotificationClosed", signal.arguments[1] == dismissedByUser, !wasPressed {
      onResponse(.dismissed)
    }
  }
}
