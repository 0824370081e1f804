import WhorlCore
import WhorlSystem
import WhorlWire

/// Joins requests whose programs draw no prompt to the agent of their user, which draws it for them.
@Daemon package final class AgentPrompts {
  private var unclaimed: [Int64: AgentPrompt] = [:]

  package nonisolated init() {}

  /// Offers the prompt to the user's agent. If no agent takes it, the request is cancelled.
  package func offer(_ prompt: AgentPrompt, of request: Exchange, through watchers: ScanWatchers) async {
    var wanted = prompt.wanted
    wanted.token = Int64.random(in: 1 ... .max)
    prompt.request = request
    unclaimed[wanted.token] = prompt
    defer { unclaimed[wanted.token] = nil }
    if watchers.send(.promptWanted(wanted), toWatchersOf: request) {
      await request.changed.wait(atMost: .seconds(5)) { prompt.agent != nil || prompt.outcome != nil }
    }
    if prompt.agent == nil { request.cancel(with: Refusal(.notInteractive, Self.agentName)) }
  }

  /// Runs the prompt's dialog on the agent's connection, and ends as the prompt's request does.
  func show(_ token: Int64, in agent: Exchange) async throws(Refusal) {
    guard let prompt = unclaimed[token], prompt.agent == nil, let request = prompt.request,
      request.caller.uid == agent.caller.uid
    else { throw Refusal(.nothingWaiting) }
    agent.shownRequest = request
    defer { agent.shownRequest = nil }
    prompt.handOver(to: agent)
    request.changed.signal()
    do {
      try await agent.wait { prompt.outcome != nil }
    } catch {
      // The agent has gone, and the prompt with it.
      request.cancel(with: Refusal(.notInteractive, Self.agentName))
      throw error
    }
    try prompt.outcome?.get()
  }

  private static let agentName = "whorl-agent"
}

/// The prompt of one request. It keeps the request's events until an agent is there to show them.
@Daemon package final class AgentPrompt {
  fileprivate let wanted: WantedPrompt
  fileprivate weak var request: Exchange?
  fileprivate private(set) var agent: Exchange?
  fileprivate private(set) var outcome: Result<Void, Refusal>?
  private var backlog: [Event] = []

  package init(_ wanted: WantedPrompt) { self.wanted = wanted }

  package func forward(_ event: Event) { if let agent { agent.send(event) } else { backlog.append(event) } }

  /// The agent learns only whether the request has succeeded. It never gets the reply, which may hold a secret.
  package func end(with result: Result<Reply, Refusal>) {
    outcome = result.map { _ in }
    for each in [request, agent] { each?.changed.signal() }
  }

  fileprivate func handOver(to agent: Exchange) {
    self.agent = agent
    for event in exchange(&backlog, with: []) { agent.send(event) }
  }
}
