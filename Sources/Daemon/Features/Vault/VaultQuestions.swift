import WhorlCore
import WhorlSystem
import WhorlWire

/// Asks the user for a vault's passphrase, or for a password that is no longer the account's.
@Daemon final class VaultQuestions {
  private static let mostWrongAnswers = 3

  private let clock: any DaemonClock
  /// PAM does not see these guesses, so they are slowed down here.
  private var attempts: [String: PasswordAttempts] = [:]
  private let guessers = Limiter()

  init(clock: any DaemonClock) { self.clock = clock }

  /// Asks until `isRight` accepts an answer. A dialog gets three attempts, and a plain prompt one.
  func ask(_ topic: Question.Topic, in exchange: Exchange, until isRight: (SecretBytes) async throws(Refusal) -> Bool)
    async throws(Refusal)
  {
    var question = Question(.hidden, about: topic)
    for _ in 0..<(exchange.request.prompt == .dialog ? Self.mostWrongAnswers : 1) {
      let answer = try await answer(to: question, in: exchange)
      if try await check(answer, in: exchange, with: isRight) { return }
      question.problem = .wrongVaultPassword
    }
    throw .wrongVaultPassword
  }

  /// Has the user type a new passphrase twice.
  func choosePassphrase(in exchange: Exchange) async throws(Refusal) -> SecretBytes {
    for _ in 0..<Self.mostWrongAnswers {
      let first = try await answer(to: Question(.hidden, about: .newPassphrase), in: exchange)
      guard (1...Limits.passwordBytes).contains(first.count) else {
        throw Refusal(.badRequest, tr("a passphrase has 1 to %1 bytes", String(Limits.passwordBytes)))
      }
      let second = try await answer(to: Question(.hidden, about: .newPassphraseAgain), in: exchange)
      if first.elementsEqual(second) { return first }
      exchange.tell(.passphrasesDiffer)
    }
    throw Refusal(.badRequest, tr("the two passphrases differ"))
  }

  private func answer(to question: Question, in exchange: Exchange) async throws(Refusal) -> SecretBytes {
    guard exchange.request.prompt != .none else { throw .vaultClosed }
    guard let answer = await exchange.ask(question) else { throw exchange.cancellation ?? Refusal(.userCancel) }
    return answer
  }

  private func check(
    _ answer: SecretBytes, in exchange: Exchange, with isRight: (SecretBytes) async throws(Refusal) -> Bool
  ) async throws(Refusal) -> Bool {
    let user = exchange.caller.user
    return try await guessers.inTurn(user) { () throws(Refusal) in
      try exchange.throwIfCancelled()
      let wait = attempts[user, default: PasswordAttempts()].countAttempt(at: clock.timeAwake)
      await exchange.changed.wait(atMost: wait) { exchange.cancellation != nil }
      try exchange.throwIfCancelled()
      guard try await isRight(answer) else { return false }
      attempts[user] = nil
      return true
    }
  }
}

extension Exchange {
  func tell(_ topic: Question.Topic) { send(.question(Question(.notice, about: topic))) }
}
