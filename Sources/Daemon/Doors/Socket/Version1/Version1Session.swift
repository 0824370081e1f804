import WhorlCore
import WhorlSystem
import WhorlWire

extension Version1 {
  /// Turns each scan and each job of a version 1 client into a request of today's, so that `Policy` decides for both.
  @Daemon final class Session: ClientSession {
    private enum JobState {
      case none
      case running(Exchange)
      /// A set-up of codes has sent its key or refused a code. The client sees that as the end of a job, and sends the
      /// next code as a new one.
      case awaitingCode(Exchange)
    }

    private let client: Client
    private let core: DaemonCore
    private weak var connection: Connection?
    private var scan: Exchange?
    private var job = JobState.none
    private var screenWatch: Exchange?

    init(for client: Client, on connection: Connection, core: DaemonCore) {
      self.client = client
      self.connection = connection
      self.core = core
    }

    func handle(_ message: AnyClientMessage) throws(Refusal) {
      switch message {
      case .version1(.scan(let options)): try startScan(options)
      case .version1(.cancelScan): scan?.cancel(.appCancel)
      case .version1(.job(let job)): try start(job)
      case .version1(.answer(let text)):
        guard case .running(let exchange) = job else { return }
        if let text { exchange.receive(answer: text) } else { exchange.cancel(.userCancel) }
      case .version1(.relay(let password)):
        let relay = makeExchange(.relayPassword(password), prompt: .none)
        Loop.spawn { _ = await core.requests.run(relay) }
      case .version1(.watchScreen): if screenWatch == nil { watchScreen() }
      default: throw .unexpectedMessage
      }
    }

    func hangUp() {
      core.users.endProofs(of: client)
      scan?.cancel(.appCancel)
      screenWatch?.cancel(.appCancel)
      switch job {
      case .running(let exchange), .awaitingCode(let exchange): exchange.cancel(.appCancel)
      case .none: break
      }
    }

    private func send(_ reply: Reply) { connection?.send(reply) }

    private func makeExchange(
      _ operation: Operation, prompt: WhorlWire.Request.Prompt = .plain, scan: ScanOptions = ScanOptions(),
      onEvent: @escaping @Daemon (Event) -> Void = { _ in }
    ) -> Exchange {
      core.requests.makeExchange(for: .init(operation, prompt: prompt, scan: scan), from: client, send: onEvent)
    }

    private func startScan(_ options: ScanOptions) throws(Refusal) {
      guard scan == nil else { throw .stillRunning }
      let exchange = makeExchange(.authenticate(.finger), scan: options) { [weak self] event in
        if case .progress(let progress) = event { self?.send(.progress(progress)) }
      }
      scan = exchange
      Loop.spawn {
        let result = await core.requests.run(exchange)
        scan = nil
        switch result {
        case .success(.authenticated(let finger?)): send(.verdict(.success(finger)))
        case .success: send(.verdict(.failure(Refusal(.superseded))))
        case .failure(let refusal): send(.verdict(.failure(refusal)))
        }
      }
    }

    private func watchScreen() {
      let exchange = makeExchange(.awaitScreenLock)
      screenWatch = exchange
      Loop.spawn {
        guard case .failure(let refusal) = await core.requests.run(exchange), refusal.cause == .screenLocked else {
          return
        }
        send(.screenLocked)
        if connection != nil { watchScreen() }
      }
    }

    // MARK: Jobs

    private func start(_ next: Job) throws(Refusal) {
      switch (job, next) {
      case (.awaitingCode(let setUp), .checkCode(let code)):
        job = .running(setUp)
        return setUp.receive(answer: code)
      case (.awaitingCode(let setUp), _): setUp.cancel(.appCancel)
      case (.running, _): throw .stillRunning
      case (.none, _): break
      }

      switch next {
      case .plan:
        run(makeExchange(.authenticate(.finger), prompt: .pamModule)) { [core] exchange throws(Refusal) in
          .plan(try await core.requests.preflight.plan(for: exchange))
        }
      case .proofs(let reuse):
        let challenge = Challenge([.finger], acceptsEarlierProofs: true, screenUnlockReuse: reuse)
        run(makeExchange(.authenticate(challenge))) { [core] exchange throws(Refusal) in
          .proofs(try await core.requests.preflight.provenFactors(for: exchange))
        }
      case .provePassword(let password): runRequest(.authenticate(Challenge([.passcode])), firstAnswer: password)
      case .checkCode(let code):
        let challenge = Challenge([Factors.finger.union(.code)], acceptsEarlierProofs: true)
        runRequest(.authenticate(challenge), firstAnswer: code)
      case .operation(let operation):
        // These take no prompt: the client has gathered the proofs beforehand.
        switch operation {
        case .readSecret, .updateSecret: runRequest(operation, prompt: .none)
        default: runRequest(operation)
        }
      }
    }

    private func runRequest(
      _ operation: Operation, prompt: WhorlWire.Request.Prompt = .plain, firstAnswer: SecretBytes? = nil
    ) {
      var firstAnswer = firstAnswer
      let exchange = makeExchange(operation, prompt: prompt) { [weak self] event in
        self?.translate(event, firstAnswer: &firstAnswer)
      }
      run(exchange) { [self] exchange throws(Refusal) in await translate(try await core.requests.run(exchange).get()) }
    }

    private func run(_ exchange: Exchange, _ work: @escaping @Daemon (Exchange) async throws(Refusal) -> Reply) {
      job = .running(exchange)
      Loop.spawn {
        let reply: Reply
        do throws(Refusal) { reply = try await work(exchange) } catch { reply = .refused(error) }
        guard case .running(let current) = job, current === exchange else { return }
        job = .none
        send(reply)
      }
    }

    private func translate(_ event: Event, firstAnswer: inout SecretBytes?) {
      guard case .running(let exchange) = job else { return }
      switch event {
      case .progress(let progress):
        // A client that sends a code before its finger is waiting for no scan.
        guard case .authenticate = exchange.request.operation else { return send(.progress(progress)) }
        exchange.cancel(.proofMissing)
      case .question(let question):
        if question.style == .hidden || question.style == .code, let answer = firstAnswer {
          firstAnswer = nil
          exchange.receive(answer: answer)
        } else if let problem = question.problem {
          job = .awaitingCode(exchange)
          send(.refused(problem))
        } else {
          send(.question(question))
        }
      case .codeKey(let key):
        job = .awaitingCode(exchange)
        send(.key(key))
      case .plan, .openDialog, .fingerStopped, .loginPassword, .scan, .passwordWanted, .unknown: break
      }
    }

    private func translate(_ reply: WhorlWire.Reply) async -> Reply {
      switch reply {
      case .status(let status): return .status(status)
      case .readers(let readers): return .readers(readers)
      case .item(let info, let value): return .item(info, value: value)
      case .items(let infos, let next): return .items(await reachable(among: infos), next: next)
      case .deleted(let problem?):
        send(.question(Question(.notice, problem.leftOnSensorMessage)))
        return .done
      case .done, .authenticated, .deleted, .fingers, .accounts, .keyring, .wholeItems, .keys, .keyResult, .passkeys,
        .passkeyResponse, .problems:
        return .done
      }
    }

    /// Version 1 names an item by its service and account alone, so it is shown only the variant which those mean.
    private func reachable(among items: [ItemInfo]) async -> [ItemInfo] {
      var reachable: [ItemInfo] = []
      for item in items {
        if item.name.variant?.isEmpty == false {
          let name = ItemName(service: item.name.service, account: item.name.account)
          let result = await core.requests.run(makeExchange(.describeSecret(name)))
          guard case .success(.item(let meant, _)) = result, meant.name.identity == item.name.identity else { continue }
        }
        reachable.append(item)
      }
      return reachable
    }
  }
}
