import Synchronization
import Whorl

/// Tries several prompts in order, and forwards everything to the first one that can be shown.
final class FirstAvailablePrompt: AuthenticationPrompt {
  typealias Candidate = () -> (any AuthenticationPrompt)?

  private let candidates: @Sendable (PromptRequest) -> [Candidate]
  private let shown = Mutex<(any AuthenticationPrompt)?>(nil)

  init(_ candidates: @escaping @Sendable (PromptRequest) -> [Candidate]) { self.candidates = candidates }

  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    for candidate in candidates(request) {
      guard let prompt = candidate(), prompt.begin(request, responder: responder) else { continue }
      shown.withLock { $0 = prompt }
      return true
    }
    return false
  }

  func show(_ event: ScanEvent) { current?.show(event) }
  func ask(_ question: PromptQuestion) { current?.ask(question) }
  func end(succeeded: Bool) { current?.end(succeeded: succeeded) }

  private var current: (any AuthenticationPrompt)? { shown.withLock { $0 } }
}
