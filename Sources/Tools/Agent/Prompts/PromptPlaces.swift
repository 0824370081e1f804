import Whorl
import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// Where the agent can reach the user about one request.
struct PromptPlaces: Sendable {
  let desktop: Desktop
  /// The terminal of the program that is waiting for the agent, if nothing else is reading it.
  var terminalPath: String?
  /// False if the user is somewhere else: at a text console, or in a remote login.
  var userIsAtDesktop = true

  var prompt: any AuthenticationPrompt {
    FirstAvailablePrompt { request in
      (userIsAtDesktop ? [window] : []) + [terminal] + (request.startsWithFinger ? [output] : [])
    }
  }

  /// Tells the user why a request failed. The SSH agent protocol and CTAP have no way to tell the client the cause.
  func report(_ refusal: Refusal) {
    // Do not report these two: a browser tells the user of them itself, and also gets them routinely as it probes.
    guard ![.passkeyNotFound, .passkeyExcluded].contains(refusal.cause) else { return }
    let needsNoNews = [.userCancel, .appCancel, .superseded, .screenLocked].contains(refusal.cause)
    if needsNoNews { log(refusal.message) } else { report(refusal.message) }
  }

  func report(_ message: String) {
    log(message)
    if let terminal = terminalPath.flatMap(Terminal.init) { return terminal.write("whorl-agent: " + message + "\n") }
    guard userIsAtDesktop else { return }
    if !desktop.environment().namesDisplay { Terminal.showingConsole?.write("whorl-agent: " + message + "\r\n") }
    Loop.spawn {
      let notification = Notification(on: desktop)
      await notification.show(.init(title: tr("The request has failed"), body: message))
    }
  }

  private func terminal() -> (any AuthenticationPrompt)? { terminalPath.flatMap { TerminalPrompt(path: $0) } }

  private func window() -> (any AuthenticationPrompt)? {
    let environment = desktop.environment()
    let window = FirstAvailablePrompt { _ in
      [{ SheetPrompt(environment: environment) }, { PinentryPrompt(environment: environment) }]
    }
    return terminalPath.map { WindowPrompt(window, terminalPath: $0) } ?? window
  }

  private func output() -> (any AuthenticationPrompt)? {
    OutputPrompt(mayUseConsole: !userIsAtDesktop || !desktop.environment().namesDisplay)
  }
}

extension ServedProcess {
  /// Returns the places where this process's user may see a prompt. The terminal is left out while ssh forwards the
  /// agent, because ssh is then reading the terminal itself.
  func promptPlaces(on desktop: Desktop, isForwarding: Bool) -> PromptPlaces {
    var places = PromptPlaces(desktop: desktop)
    places.terminalPath = isForwarding ? nil : visibleTerminal
    places.userIsAtDesktop = mayBeAtDesktop
    return places
  }
}
