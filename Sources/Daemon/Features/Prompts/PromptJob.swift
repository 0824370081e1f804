import WhorlCore
import WhorlSystem
import WhorlWire

/// Showing the prompt of another program's request. It takes no proof, and gives none: the other request has its own rule.
@Daemon final class PromptJob: Job {
  private let token: Int64
  private let prompts: AgentPrompts

  init(token: Int64, _ prompts: AgentPrompts) {
    self.token = token
    self.prompts = prompts
  }

  var label: Label { .unlogged("show prompt") }
  var needs: Needs { Needs(callers: .programs, usesStoredData: false) }

  func requirement(under policy: Policy) -> Requirement { policy.noProof }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    try await prompts.show(token, in: exchange)
    return .done
  }
}
