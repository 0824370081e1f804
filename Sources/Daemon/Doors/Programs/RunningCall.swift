import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// One call, from its arrival to its result. It runs the request, and has the agent show its prompt.
@Daemon final class RunningCall {
  let sender: String
  let call: ProgramCall
  /// These two are nil until the caller has been identified.
  var peer: Peer?
  private(set) var app: CallingApp?
  private unowned let door: ProgramDoor
  private var exchange: Exchange?
  private var isCancelled = false
  private var result: Result<Reply, Refusal>?

  init(_ call: ProgramCall, from sender: String, at door: ProgramDoor) {
    self.call = call
    self.sender = sender
    self.door = door
  }

  func cancel() {
    isCancelled = true
    exchange?.cancel(.appCancel)
  }

  /// `client` is this call's alone, so no proof outlasts the call.
  func run(for client: Client, of app: CallingApp) async throws(Refusal) -> Result<Reply, Refusal> {
    guard !isCancelled else { throw Refusal(.appCancel) }
    self.app = app
    var wanted = call.wanted
    if client.caller.flatpakID == nil { wanted.pid = client.caller.peer.pid }
    let prompt = AgentPrompt(wanted)
    let request = try call.request(fromFlatpak: client.caller.flatpakID)
    let exchange = door.core.requests.makeExchange(for: request, from: client) { [unowned self] event in
      prompt.forward(event)
      if case .openDialog = event { Loop.spawn { [self] in await show(prompt, of: app) } }
    }
    self.exchange = exchange
    let result = await door.core.requests.run(exchange)
    door.core.users.endProofs(of: client)
    self.result = result
    prompt.end(with: result)
    exchange.changed.signal()
    return result
  }

  private func show(_ prompt: AgentPrompt, of app: CallingApp) async {
    guard let exchange else { return }
    do {
      try await door.turns.enter(app, with: exchange) { result != nil || exchange.cancellation != nil }
    } catch {
      return exchange.cancel(with: error)
    }
    await door.prompts.offer(prompt, of: exchange, through: door.core.watchers)
    await exchange.changed.wait { result != nil }
    var refusal: Refusal?
    if case .failure(let failure) = result, failure.cause != .notInteractive { refusal = failure }
    door.turns.leave(app, after: refusal)
  }
}
