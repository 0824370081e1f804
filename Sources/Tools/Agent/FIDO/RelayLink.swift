import WhorlCSystem
import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// Stays connected to whorl-relay while passkeys are on. While they are off, it sleeps until the relay's socket appears.
@Daemon final class RelayLink {
  private let path = DaemonClient.passkeyRelayPath
  private let desktop: Desktop
  private let changes = Descriptor(owning: inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)))
  private var watch: Loop.Watch?
  private var retry: Loop.Timer?
  private var retryDelay = Duration.zero
  private var key: SecurityKey?

  init(on desktop: Desktop) { self.desktop = desktop }

  func start() {
    watch = Loop.Watch(changes) { [self] in
      _ = try? changes.readAll(limit: 1 << 20)
      retryDelay = .zero
      connect()
    }
    connect()
  }

  private func connect() {
    guard key == nil else { return }
    let isWatching = inotify_add_watch(changes.number, path.parentFolder, UInt32(IN_CREATE)) >= 0
    guard Files.exists(path) else { return isWatching ? () : tryAgainLater() }
    guard let socket = try? Descriptor(connectingTo: path), Peer(ofSocket: socket.number)?.uid == 0 else {
      return tryAgainLater()
    }

    // The relay hangs up whenever this user leaves the seat, and at once if another agent is serving the user. So reset
    // the retry delay only after a connection that has lasted a second, and otherwise keep backing off.
    let settled = Deadline(in: 1000)
    key = SecurityKey(on: socket, desktop: desktop) { [self] in
      key = nil
      if settled.hasPassed { retryDelay = .zero }
      tryAgainLater()
    }
  }

  private func tryAgainLater() {
    retryDelay = min(retryDelay * 2 + .milliseconds(50), .seconds(30))
    retry = Loop.Timer(after: retryDelay) { [self] in connect() }
  }
}
