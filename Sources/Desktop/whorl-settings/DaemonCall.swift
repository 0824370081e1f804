import WhorlClient
import WhorlGTK
import WhorlSystem
import WhorlWire

/// Runs blocking work on a thread of its own, and hands its result to the main thread.
func inBackground<Value: Sendable>(
  _ work: @escaping @Sendable () throws -> Value, then finish: @escaping @MainActor (Result<Value, Refusal>) -> Void
) {
  startThread {
    let result = Result(catching: work).mapError { $0 as? Refusal ?? DaemonClient.unexpected }
    MainLoop.post { finish(result) }
  }
}

func connectToDaemon() throws -> DaemonClient {
  var origin = Origin()
  origin.isGraphical = true
  return try DaemonClient(as: origin)
}

/// One request to the daemon, whose events and result arrive on the main thread.
struct DaemonCall {
  private let outbox = Mailbox<ClientMessage>()

  func start(
    _ request: Request, onEvent: @escaping @MainActor (Event) -> Void,
    onEnd: @escaping @MainActor (Result<Reply, Refusal>) -> Void
  ) {
    inBackground(
      { [outbox] in
        let daemon = try connectToDaemon()
        daemon.send(.request(request))
        while true {
          while let message = outbox.take() { daemon.send(message) }
          switch try daemon.next(orInputOn: outbox.descriptor) {
          case .reply(let reply): return reply
          case .refused(let refusal): throw refusal
          case .event(let event): MainLoop.post { onEvent(event) }
          case .pong, nil: break
          }
        }
      }, then: onEnd)
  }

  func send(_ message: ClientMessage) { outbox.post(message) }
}
