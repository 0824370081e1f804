import Synchronization

/// Tries several prompts in order, and forwards everything to the first one that can be shown.
package final class FirstAvailablePrompt: AuthenticationPrompt {
  package typealias Candidate = () -> (any AuthenticationPrompt)?

  private let candidates: @Sendable (PromptRequest) -> [Candidate]
  private let shown = Mutex<(any AuthenticationPrompt)?>(nil)

  package init(_ candidates: @escaping @Sendable (PromptRequest) -> [Candidate]) { self.candidates = candidates }

  package func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool {
    for candidate in candidates(request) {
      guard let prompt = candidate(), prompt.begin(request, responder: responder) else { continue }
      shown.withLock { $0 = prompt }
      return true
    }
    return false
  }

  package func show(_ event: ScanEvent) { current?.show(event) }
  package func ask(_ question: PromptQuestion) { current?.ask(question) }
  package func end(succeeded: Bool) { current?.end(succeeded: succeeded) }

  private var current: (any AuthenticationPrompt)? { shown.withLock { $0 } }
}
