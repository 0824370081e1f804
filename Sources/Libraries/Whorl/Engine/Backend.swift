import Synchronization
import WhorlClient
import WhorlSystem
import WhorlWire

/// Where the library finds the daemon, its prompts, the time and the program's stored choices. WhorlTesting replaces
/// all of these with simulated ones.
package struct Backend: Sendable {
  /// The user whom requests are about. Empty for the caller's own user; only the CLI names another.
  package var user = ""
  package var connect: @Sendable (Origin) throws(Refusal) -> DaemonClient = { origin throws(Refusal) in
    try DaemonClient(as: origin)
  }
  /// Chooses the prompt for a request. Its argument is the program's own prompt, if there is one.
  package var makePrompt: @Sendable ((any AuthenticationPrompt)?) -> (any AuthenticationPrompt)? = { own in
    own ?? Backend.systemPrompt
  }
  package var choices: any ChoiceStore = ChoiceFiles()
  /// The clock that `AppLock` reads. Each simulated daemon has its own, so comparing clocks also tells two backends
  /// apart.
  package var clock = ProgramClock.system

  package init() {}

  private static var systemPrompt: (any AuthenticationPrompt)? {
    let withoutSheet: (any AuthenticationPrompt)? = TerminalPrompt() ?? PinentryPrompt()
    guard let sheet = SheetPrompt() else { return withoutSheet }
    return FirstAvailablePrompt { _ in [{ WindowPrompt(sheet) }, { withoutSheet }] }
  }

  @TaskLocal package static var forTask: Backend?
  package static let forProcess = Mutex<Backend?>(nil)

  package static var current: Backend { forTask ?? forProcess.withLock { $0 } ?? Backend() }
}

/// The name under which this program appears in prompts.
package let programName = executablePath.lastPathComponent.printable(limit: 64)
