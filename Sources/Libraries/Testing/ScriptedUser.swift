import Whorl
import WhorlSystem
import WhorlWire

/// Acts out a script, one response for each thing that the newest prompt shows, as a real user would.
@Daemon final class ScriptedUser {
  /// One request's prompt, while it is showing.
  @Daemon final class OpenPrompt {
    let request: PromptRequest
    let responder: PromptResponder
    var isInvited = false
    var question: PromptQuestion?
    /// True while a password that was typed instead of a touch is being checked. The script ignores the invitation to
    /// touch meanwhile.
    var hasTypedInstead = false
    var timer: Loop.Timer?

    init(_ request: PromptRequest, responder: PromptResponder) {
      self.request = request
      self.responder = responder
    }
  }

  private let daemon: MemoryDaemon
  private var script: [SimulatedReader.Response] = []
  private var open: [OpenPrompt] = []
  private(set) var prompts: [PromptRequest] = []
  private(set) var failures: [String] = []
  var waitLimit = Duration.seconds(10)

  init(at daemon: MemoryDaemon) { self.daemon = daemon }

  func add(_ responses: [SimulatedReader.Response]) {
    script += responses
    act()
  }

  func begin(_ prompt: OpenPrompt) {
    prompts.append(prompt.request)
    open.append(prompt)
    startTimer(of: prompt)
  }

  /// Call when the prompt has invited a touch or asked a question.
  func notice(_ prompt: OpenPrompt) {
    if !prompt.hasTypedInstead { startTimer(of: prompt) }
    act()
  }

  /// Stops responding to a prompt, so that a request which is ending cannot use up responses that are meant for the
  /// next one.
  func close(_ prompt: OpenPrompt) {
    prompt.timer = nil
    open.removeAll { $0 === prompt }
  }

  func end(_ prompt: OpenPrompt) {
    close(prompt)
    act()
  }

  private func startTimer(of prompt: OpenPrompt) {
    prompt.timer = Loop.Timer(after: waitLimit) { [weak self, weak prompt] in
      guard let self, let prompt else { return }
      let problem = script.first.map { "the next response, .\($0), does not fit it" } ?? "no response is left for it"
      fail(prompt, "waited \(waitLimit), and \(problem). See expect(_:) and waitLimit.")
    }
  }

  private func fail(_ prompt: OpenPrompt, _ problem: String) {
    let message = "WhorlTesting: the prompt “\(prompt.request.reason)” \(problem)"
    failures.append(message)
    // Print the message too, because a `SecItem` call returns only a status, and the test's author would not see it.
    printError(message)
    close(prompt)
    prompt.responder.fail(with: Refusal(.testScript, message))
  }

  private func act() {
    guard let response = script.first, let prompt = open.last, !prompt.hasTypedInstead else { return }
    switch response {
    case .match, .miss, .poorScan, .readerError:
      let canTouch = prompt.isInvited && daemon.reader.isListening
      prompt.isInvited = false
      guard canTouch else { return }
      touch(response, at: prompt)
    case .type(let text):
      guard let asked = prompt.question.take() else { return }
      prompt.hasTypedInstead = asked.fingerWillDo
      // Stop the timer. After wrong passwords the daemon delays the next check, and that wait is no fault of the
      // script's.
      if !text.isEmpty { prompt.timer = nil }
      prompt.responder.answer(text)
    case .cancel, .fallback:
      guard prompt.isInvited || prompt.question != nil else { return }
      press(response, in: prompt)
    }
    script.removeFirst()
  }

  private func touch(_ response: SimulatedReader.Response, at prompt: OpenPrompt) {
    switch response {
    case .match:
      prompt.question = nil
      daemon.touch(matching: true)
    case .poorScan: daemon.reader.touch(.poorScan)
    case .readerError: daemon.reader.touch(.readerError)
    default: daemon.touch(matching: false)
    }
  }

  private func press(_ button: SimulatedReader.Response, in prompt: OpenPrompt) {
    close(prompt)
    if case .cancel = button {
      prompt.responder.cancel()
    } else if prompt.request.fallbackTitle == nil {
      fail(prompt, "shows no fallback button, so no user could choose .fallback.")
    } else {
      prompt.responder.fallBack()
    }
  }
}
