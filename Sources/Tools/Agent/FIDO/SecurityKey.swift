import WhorlCSystem
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// The security key, for as long as one connection to the relay lasts.
@Daemon final class SecurityKey {
  private let socket: Descriptor
  private let desktop: Desktop
  private let onHangUp: @Daemon () -> Void
  private let authenticator = CTAPAuthenticator()
  private var transport = HIDTransport()
  private var partialReport: [UInt8] = []
  private var running: PromptedRequest?
  private var watch: Loop.Watch?
  private var timer: Loop.Timer?

  init(on socket: Descriptor, desktop: Desktop, onHangUp: @escaping @Daemon () -> Void) {
    self.socket = socket
    self.desktop = desktop
    self.onHangUp = onHangUp
    watch = Loop.Watch(socket) { [weak self] in self?.read() }
  }

  private func read() {
    var bytes = [UInt8](repeating: 0, count: HIDTransport.reportSize - partialReport.count)
    let count = whorl_receive(socket.number, &bytes, bytes.count)
    guard count > 0 else {
      watch = nil
      running?.cancel()
      return onHangUp()
    }
    partialReport += bytes.prefix(count)
    guard partialReport.count == HIDTransport.reportSize else { return }
    perform(transport.receive(partialReport))
    partialReport = []
  }

  private func perform(_ actions: [HIDTransport.Action]) {
    for action in actions {
      switch action {
      case .send(let report): whorl_send(socket.number, report, report.count)
      case .start(let command, let channel): start(command, on: channel)
      case .cancel: running?.cancel()
      }
    }
    if !transport.needsTicks { timer = nil } else if timer == nil { tickSoon() }
  }

  private func start(_ command: [UInt8], on channel: UInt32) {
    let request = PromptedRequest(shownIn: PromptPlaces(desktop: desktop))
    running = request
    startThread { [self, authenticator] in
      let response = authenticator.answer(command, on: channel, through: request)
      Loop.post {
        self.running = nil
        self.perform(self.transport.finish(with: response))
      }
    }
  }

  private func tickSoon() {
    timer = Loop.Timer(after: HIDTransport.tickInterval) { [weak self] in
      guard let self else { return }
      timer = nil
      perform(transport.tick())
    }
  }
}
