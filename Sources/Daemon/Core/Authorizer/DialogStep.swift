import WhorlSystem
import WhorlWire

/// One step of a dialog: the reader and the text field side by side, until one of them proves a factor.
@Daemon final class DialogStep {
  private enum Field {
    /// This step takes a finger only.
    case absent
    case open
    /// An answer is being checked. A password's check can be given up.
    case checking(PasswordCheck?)
  }

  private enum News {
    case scanEnded(Result<Finger, Refusal>)
    case checkEnded(Refusal?)
  }

  private static let mostWrongAnswers = 3

  private let factors: Factors
  private let exchange: Exchange
  private let checks: FactorChecks
  private var scan: FingerScan?
  private var field: Field
  private var wrongAnswers = 0
  private var news: [News] = []

  init(for factors: Factors, in exchange: Exchange, checks: FactorChecks) {
    self.factors = factors
    self.exchange = exchange
    self.checks = checks
    field = factors == .finger ? .absent : .open
  }

  /// Returns the finger that matched, or nil if the text was right.
  func run() async throws(Refusal) -> Finger? {
    defer { stopWhatIsLeft() }
    _ = exchange.takeAnswer()
    if factors.contains(.finger) { startScan() }
    askIfOpen()
    while true {
      try await exchange.wait { !news.isEmpty || (isOpen && exchange.hasAnswer) }
      guard !news.isEmpty else {
        if let answer = exchange.takeAnswer() { submit(answer) }
        continue
      }
      switch news.removeFirst() {
      case .scanEnded(.success(let finger)): return finger
      case .checkEnded(nil): return nil
      case .scanEnded(.failure(let refusal)): try scanFailed(refusal)
      case .checkEnded(let refusal?): try checkFailed(refusal)
      }
    }
  }

  private var isOpen: Bool { if case .open = field { true } else { false } }

  private func startScan() {
    let scan = checks.makeScan(for: exchange)
    self.scan = scan
    Loop.spawn {
      do throws(Refusal) {
        post(.scanEnded(.success(try await checks.awaitMatch(of: scan))))
      } catch {
        post(.scanEnded(.failure(error)))
      }
    }
  }

  private func scanFailed(_ refusal: Refusal) throws(Refusal) {
    scan = nil
    if case .absent = field { throw refusal }
    exchange.send(.fingerStopped(refusal))
    askIfOpen()
  }

  private func askIfOpen(problem: Refusal? = nil) {
    guard isOpen, !exchange.hasAnswer else { return }
    var question = Question(factors == .code ? .code : .password)
    question.fingerWillDo = scan != nil
    question.problem = problem
    exchange.send(.question(question))
  }

  private func submit(_ answer: SecretBytes) {
    // An empty answer (Enter alone) restarts the scan, if that has stopped.
    guard !answer.isEmpty else {
      if factors.contains(.finger), scan == nil { startScan() }
      return askIfOpen()
    }
    let passwordCheck = factors == .code ? nil : PasswordCheck(in: exchange, given: answer)
    field = .checking(passwordCheck)
    Loop.spawn {
      do throws(Refusal) {
        if let passwordCheck {
          try await checks.run(passwordCheck)
        } else {
          try await checks.check(code: answer, in: exchange)
        }
        post(.checkEnded(nil))
      } catch {
        post(.checkEnded(error))
      }
    }
  }

  private func checkFailed(_ refusal: Refusal) throws(Refusal) {
    field = .open
    wrongAnswers += 1
    let wasWrong = refusal.cause == .wrongPassword || refusal.cause == .wrongCode
    guard wasWrong, wrongAnswers < Self.mostWrongAnswers else { throw refusal }
    askIfOpen(problem: refusal)
  }

  private func post(_ item: News) {
    news.append(item)
    exchange.changed.signal()
  }

  private func stopWhatIsLeft() {
    scan?.cancel()
    if case .checking(let check) = field { check?.abandon() }
  }
}
