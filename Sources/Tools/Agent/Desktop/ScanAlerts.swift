import WhorlCSystem
import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// Shows a notification for as long as the reader waits for a program that has no prompt in front of the user.
@Daemon final class ScanAlerts {
  private let desktop: Desktop
  private var showing: [Int64: Notification] = [:]
  private let lockoutAlert: LockoutAlert

  init(on desktop: Desktop) {
    self.desktop = desktop
    lockoutAlert = LockoutAlert(on: desktop)
  }

  func start() {
    startThread { [self] in
      var feed = ScanFeed(as: Origin()) { notice in Loop.post { self.handle(notice) } }
      feed.onPasswordWanted = { Loop.post { self.lockoutAlert.raise() } }
      feed.onPromptWanted = { [desktop] order in startThread { showPrompt(for: order, on: desktop) } }
      log(feed.follow().message)
    }
  }

  private func handle(_ scan: ScanNotice) {
    if scan.hasEnded {
      guard let notification = showing.removeValue(forKey: scan.id) else { return }
      Loop.spawn { await notification.close() }
    } else if scan.isUnprompted, scan.purpose.pid != getpid() {
      let notification = Notification(on: desktop) { if $0 == .cancel { Self.cancel(scan) } }
      showing[scan.id] = notification
      var content = Notification.Content(title: tr("A program is waiting for your fingerprint"), body: scan.text)
      content.canCancel = true
      Loop.spawn { [content] in await notification.show(content) }
    }
  }

  private static func cancel(_ scan: ScanNotice) {
    startThread {
      do throws(Refusal) { try DaemonClient(as: Origin()).run(Request(.cancelScan(id: scan.id))) } catch {
        log(error.message)
      }
    }
  }
}
