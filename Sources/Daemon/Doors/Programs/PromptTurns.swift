import WhorlCore
import WhorlSystem
import WhorlWire

/// Whom the limits of the bus's interface apply to: a Flatpak, or else the processes of one executable in one process
/// group. The group tells apart the apps that share an interpreter.
struct CallingApp: Hashable {
  let uid: UInt32
  private let name: String
  private let group: Int32?

  init(_ caller: Caller, group: Int32?) {
    uid = caller.peer.uid
    name = caller.flatpakID ?? caller.program
    self.group = caller.flatpakID == nil ? group : nil
  }
}

/// Keeps an app from flooding its user with prompts. It has one at a time, and at most five in a minute that are not approved.
@Daemon final class PromptTurns {
  private static let mostUnapproved = 5
  private static let memory = Duration.seconds(60)
  /// Each prompt takes one of the user's connections to the socket, and some must be left for sudo and the lock screen.
  private static let mostOfOneUser = 16

  private let clock: any DaemonClock
  private var showing: Set<CallingApp> = []
  private var waiting: [(app: CallingApp, request: Exchange)] = []
  private var unapproved: [(app: CallingApp, time: Duration)] = []

  init(clock: any DaemonClock) { self.clock = clock }

  /// Returns when the request may show its prompt. The caller must then call `leave`.
  func enter(_ app: CallingApp, with request: Exchange, unless hasEnded: @Daemon () -> Bool) async throws(Refusal) {
    waiting.append((app, request))
    defer {
      waiting.removeAll { $0.request === request }
      wakeWaiting()
    }
    await request.changed.wait {
      hasEnded() || (!showing.contains(app) && waiting.first { $0.app == app }?.request === request)
    }
    guard !hasEnded() else { throw Refusal(.superseded) }
    unapproved.removeAll { clock.now.sinceBoot - $0.time > Self.memory }
    guard unapproved.count(where: { $0.app == app }) < Self.mostUnapproved,
      showing.count(where: { $0.uid == app.uid }) < Self.mostOfOneUser
    else { throw Refusal(.tooManyRequests) }
    showing.insert(app)
  }

  /// `refusal` is nil after an approval, and if there was no way to prompt. A user who cancels one of an app's prompts
  /// is spared those that are waiting.
  func leave(_ app: CallingApp, after refusal: Refusal?) {
    showing.remove(app)
    if refusal != nil { unapproved.append((app, clock.now.sinceBoot)) }
    for other in waiting where other.app == app && refusal?.cause == .userCancel { other.request.cancel(.userCancel) }
    wakeWaiting()
  }

  private func wakeWaiting() { for each in waiting { each.request.changed.signal() } }
}
