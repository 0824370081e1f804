import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// Checks passwords in a process of their own, `whorl-passcode`, because PAM modules block, crash and need privileges.
@Daemon package final class PasscodeHelper: PasscodeChecker {
  private let route: HelperRoute

  package init(_ route: HelperRoute) { self.route = route }

  package func check(_ user: String, conversation: Conversation) async throws(Refusal) {
    try await run(.user(user), within: 90_000, conversation: conversation)
  }

  package func objection(toAccount user: String) async -> Refusal? {
    do {
      try await run(.account(user), within: 5000) { _ in nil }
      return nil
    } catch {
      return error
    }
  }

  /// `patience` is the milliseconds that the helper may take over each step.
  private func run(_ request: HelperMessage, within patience: Int, conversation: Conversation) async throws(Refusal) {
    let (socket, child) = try start()
    defer {
      // The helper exits as soon as its input ends, so a check that was given up is not counted as a failed login.
      shutdown(socket.number, Int32(SHUT_RDWR))
      if let child { startThread { child.wait() } }
    }
    let channel = Channel(socket)
    channel.send(request)
    while true {
      switch try await nextReply(on: channel, until: Deadline(in: patience)) {
      case .done: return
      case .refused(let refusal): throw refusal
      case .question(let question):
        let answer = await conversation(question)
        guard question.style != .notice else { continue }
        guard let answer else { throw Refusal(.userCancel) }
        channel.send(HelperMessage.secret(answer))
      default: throw Refusal(.passwordCheckBroken, tr("the helper sent nonsense"))
      }
    }
  }

  private func start() throws(Refusal) -> (Descriptor, Subprocess?) {
    do {
      return try route.start()
    } catch {
      throw Refusal(.passwordCheckBroken, "\(passcodeService): \(error.text)")
    }
  }

  private func nextReply(on channel: Channel, until deadline: Deadline) async throws(Refusal) -> HelperMessage {
    while true {
      do {
        if let reply: HelperMessage = try channel.receive() { return reply }
      } catch {
        throw Refusal(.passwordCheckBroken, error.detail)
      }
      let readable = Condition()
      var isReadable = false
      let watch = Loop.Watch(channel.socket) {
        isReadable = true
        readable.signal()
      }
      defer { withExtendedLifetime(watch) {} }
      guard await readable.wait(atMost: .milliseconds(deadline.remaining), until: { isReadable }) else {
        throw Refusal(.passwordCheckBroken, tr("the PAM stack did not answer"))
      }
    }
  }
}
