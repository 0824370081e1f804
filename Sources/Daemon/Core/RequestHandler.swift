import WhorlSystem
import WhorlWire

/// Handles every request, from the socket and from the bus: it authorizes the request, and passes the grant to its job.
@Daemon package struct RequestHandler {
  let sources: FactSources
  let features: any FeatureSet
  let coreJobs: CoreJobs
  let exchanges: OpenExchanges
  let authorizer: Authorizer
  package let preflight: Preflight
  let watchers: ScanWatchers
  let journal: Journal

  package func job(for request: Request) -> any Job { features.job(for: request, core: coreJobs) }

  /// `readerID` limits the request to one reader. Nothing happens until `run`.
  package func makeExchange(
    for request: Request, from client: Client, on readerID: String? = nil, send: @escaping @Daemon (Event) -> Void
  ) -> Exchange {
    let job = job(for: request)
    let facts = FactFinder(for: request, job: job, from: client, readerID: readerID, sources: sources)
    return Exchange(request, job: job, from: client, facts: facts, factors: authorizer.factors, send: send)
  }

  /// Asks polkit about the request. `run` does this too, but the bus door calls it earlier, so that errors come in the
  /// same order as fprintd's.
  package func askPolkit(about exchange: Exchange) async throws(Refusal) {
    try await authorizer.askPolkit(about: exchange)
  }

  package func run(_ exchange: Exchange) async -> Result<Reply, Refusal> {
    // Limit each user's open requests. The limit on connections is not enough, because a request can outlast its
    // connection.
    let invoker = exchange.caller.invoker
    guard exchanges.all.count(where: { $0.caller.invoker == invoker }) < 3 * Limits.connectionsPerUser else {
      return .failure(Refusal(.tooManyConnections, String(Limits.connectionsPerUser)))
    }
    exchanges.all.append(exchange)
    defer {
      exchanges.all.removeAll { $0 === exchange }
      exchange.send = { _ in }
      exchange.acceptedAnswers = []
    }
    do throws(Refusal) {
      if exchange.request.prompt == .pamModule { try await sendPlanAndWait(in: exchange) }
      let grant = try await authorizer.authorize(exchange)
      exchange.choiceIsFinal = true
      let reply = try await exchange.job.perform(grant, in: exchange)
      logVerdict(of: exchange, nil)
      features.requestEnded(exchange, with: nil)
      return .success(reply)
    } catch {
      logVerdict(of: exchange, error)
      features.requestEnded(exchange, with: error)
      watchers.askForPasswordIfUnseen(after: exchange)
      return .failure(error)
    }
  }

  /// The PAM module decides from the plan whether it wants a scan at all.
  private func sendPlanAndWait(in exchange: Exchange) async throws(Refusal) {
    exchange.send(.plan(try await preflight.plan(for: exchange)))
    try await exchange.wait { exchange.scanOptions != nil }
  }

  private func logVerdict(of exchange: Exchange, _ refusal: Refusal?) {
    let label = exchange.job.label
    guard label.isLogged else { return }
    switch exchange.request.operation {
    // A module that has only read the plan has asked for nothing.
    case .authenticate where exchange.scanOptions == nil: return
    // Skip the entry if the one for the finger or the password has logged the same verdict.
    case .authenticate where exchange.lastVerdict == Verdict(refusal): return
    default: journal.verdict(label.name, in: exchange, refusal)
    }
  }
}
