import WhorlSystem
import WhorlWire

/// A prompt that Whorl itself draws: on a terminal, in the sheet, or as a pinentry dialog. Each runs on a thread of its own, which
/// takes commands.
package protocol SystemPrompt: AuthenticationPrompt {
  var thread: PromptThread { get }
}

extension SystemPrompt {
  package func show(_ event: ScanEvent) { thread.commands.post(.show(event)) }
  package func ask(_ question: PromptQuestion) { thread.commands.post(.ask(question)) }

  package func end(succeeded: Bool) {
    thread.commands.post(.end(succeeded: succeeded))
    thread.ended.wait()
  }
}

enum PromptCommand: Sendable {
  case show(ScanEvent)
  case ask(PromptQuestion)
  case end(succeeded: Bool)
}

package struct PromptThread: Sendable {
  fileprivate let commands = Mailbox<PromptCommand>()
  fileprivate let ended = Mailbox<Void>()

  /// Runs `body` on a new thread. `body` must return once it has taken the command `end`.
  func start(_ body: @escaping @Sendable (Mailbox<PromptCommand>) -> Void) {
    startThread {
      body(commands)
      ended.post(())
    }
  }
}

/// Keeps a hint or a miss in view when the reader says, a moment later, that it is ready again.
struct StatusText {
  private(set) var text = ""
  private var showsSetback = false

  /// Takes the text of a new event. Returns true if the text has changed.
  mutating func update(with event: ScanEvent) -> Bool {
    switch event {
    case .ready: if showsSetback { return false }
    case .hint, .miss: showsSetback = true
    case .paused, .fingerStopped, .notice: showsSetback = false
    }
    let hasChanged = text != event.message
    text = event.message
    return hasChanged
  }
}
