import WhorlCore
import WhorlSystem
import WhorlWire

/// Turns a client's messages into exchanges, one at a time, and their results into replies.
@Daemon final class SocketSession {
  private let client: Client
  private let core: DaemonCore
  private weak var connection: Connection?
  private var running: Exchange?

  init(for client: Client, on connection: Connection, core: DaemonCore) {
    self.client = client
    self.connection = connection
    self.core = core
  }

  /// Handles one message. An answer or a cancel that arrives after its request has ended is ignored, since the client
  /// may have sent it before it saw the result.
  func handle(_ message: ClientMessage) throws(Refusal) {
    let prompted = running?.shownRequest ?? running
    switch message {
    case .request(let request): try start(request)
    case .startScan(let options): running?.startScan(options)
    case .dialogShown: prompted?.noteDialog(isInFront: true)
    case .dialogCovered: prompted?.noteDialog(isInFront: false)
    case .answer(let text): prompted?.receive(answer: text)
    case .cancel: running?.cancel(.appCancel)
    case .endPrompt(let cause): prompted?.cancel(cause.isEndOfPrompt ? cause : .superseded)
    case .ping: connection?.send(DaemonMessage.pong)
    case .hello: throw Refusal(.badMessage, tr("it is a second hello"))
    }
  }

  /// Ends the proofs that the connection holds, and cancels the running request.
  func hangUp() {
    core.users.endProofs(of: client)
    // Let a request that hands over a password run to its end, so that a PAM host can hang up without waiting for it.
    switch running?.request.operation {
    case .relayPassword where running?.request.prompt == Request.Prompt.none, .passwordChanged: return
    default: break
    }
    running?.cancel(.appCancel)
  }

  private func start(_ request: Request) throws(Refusal) {
    guard running == nil else { throw Refusal(.badMessage, tr("a request is running already")) }
    let exchange = core.requests.makeExchange(for: request, from: client) { [weak connection] event in
      connection?.send(DaemonMessage.event(event))
    }
    running = exchange
    Loop.spawn {
      let result = await core.requests.run(exchange)
      running = nil
      switch result {
      case .success(let reply): connection?.send(DaemonMessage.reply(reply))
      case .failure(let refusal): connection?.send(DaemonMessage.refused(refusal))
      }
    }
  }
}
