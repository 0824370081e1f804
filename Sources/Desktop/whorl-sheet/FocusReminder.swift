import WhorlClient
import WhorlGTK
import WhorlNotifications
import WhorlSheetModel
import WhorlSystem
import WhorlWire

/// The notification that leads to a sheet which does not have the focus. Nothing is scanned meanwhile, so it does not
/// matter if the desktop shows it late, or never.
@MainActor final class FocusReminder {
  private let bringSheetToFront: @MainActor () -> Void
  private var delay: MainLoop.Source?
  private var notification: Notification?

  init(onClick: @escaping @MainActor () -> Void) { bringSheetToFront = onClick }

  /// Call with the waiting request's purpose for as long as the sheet lacks the focus, and otherwise with nil.
  func remind(of purpose: Purpose?) {
    guard let purpose else {
      delay = nil
      if let notification { Loop.spawn { await notification.close() } }
      return
    }
    if delay == nil { delay = MainLoop.Source(after: .seconds(1)) { [unowned self] in show(purpose) } }
  }

  /// Returns once the notification has gone, which it would not by itself when the sheet exits.
  func closeNow() { if let notification { Loop.wait { await notification.close() } } }

  private func show(_ purpose: Purpose) {
    // A dismissal leads to the sheet too, because that is all that a click does in dunst.
    let notification =
      notification
      ?? Loop.sync { [bringSheetToFront] in Notification(on: Desktop()) { _ in MainLoop.post(bringSheetToFront) } }
    self.notification = notification
    var content = Notification.Content(
      title: tr("A request is waiting for you"), body: App(behind: purpose).name + ": " + purpose.sentence)
    content.openTitle = tr("Show")
    Loop.spawn { [content] in await notification.show(content) }
  }
}
