import WhorlSystem
import WhorlWire

/// One run of the PAM stack that checks passwords. It answers the stack's questions, and records whether the stack
/// asked for a password at all.
@Daemon final class PasswordCheck {
  private enum State {
    case nothingAnswered
    /// Only questions with visible input have been answered, so no password has been given yet.
    case answered
    case gotPassword
    case ended(Refusal)
  }

  let exchange: Exchange
  private var given: SecretBytes?
  private var state = State.nothingAnswered
  /// The answers to hidden prompts. One is the password; a stack may also ask for a one-time password, before it or
  /// after.
  private(set) var hiddenAnswers: [SecretBytes] = []
  private(set) var isAbandoned = false

  /// `given` answers the stack's first hidden prompt, and the client all the others.
  init(in exchange: Exchange, given: SecretBytes?) {
    self.exchange = exchange
    self.given = given
  }

  /// Gives the check up. An attempt that is waiting for its turn ends, but still counts as a failure.
  func abandon() {
    isAbandoned = true
    exchange.changed.signal()
  }

  /// `countAttempt` is called before the first answer, and returns how long that answer has to wait.
  func run(_ checker: any PasscodeChecker, countAttempt: @Daemon () -> Duration) async throws(Refusal) {
    do {
      try await checker.check(exchange.caller.user) { await answer($0, countAttempt: countAttempt) }
    } catch {
      if case .ended(let reason) = state { throw reason }
      throw error
    }
    switch state {
    case .gotPassword: return
    case .ended(let reason): throw reason
    case .nothingAnswered, .answered: throw Refusal(.passwordNotAsked)
    }
  }

  private var hasPassword: Bool { if case .gotPassword = state { true } else { false } }
  private var isOver: Bool { isAbandoned || exchange.cancellation != nil }

  private func answer(_ question: Question, countAttempt: @Daemon () -> Duration) async -> SecretBytes? {
    var answer = question.style == .hidden ? given.take() : nil
    if answer == nil, exchange.request.prompt != .none { answer = await exchange.ask(question) { isAbandoned } }
    guard question.style != .notice else { return nil }
    guard let answer else { return end(.userCancel) }
    // Reject these here, without giving them to PAM: C would cut an answer short at a NUL, and an empty password would
    // add to the stack's count of failed logins.
    guard answer.count <= Limits.passwordBytes, !answer.contains(0), !answer.isEmpty || hasPassword else {
      return end(.wrongPassword)
    }
    if case .nothingAnswered = state {
      state = .answered
      await exchange.changed.wait(atMost: countAttempt()) { isOver }
    }
    guard !isOver else { return end(.userCancel) }
    if question.style == .hidden {
      state = .gotPassword
      hiddenAnswers.append(answer)
    }
    return answer
  }

  private func end(_ cause: Cause) -> SecretBytes? {
    state = .ended(Refusal(cause))
    return nil
  }
}
