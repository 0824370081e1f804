import WhorlWire

package struct Settings: Equatable, Sendable {
  package enum PasswordEvery: Equatable, Sendable {
    /// The settings say nothing.
    case standard
    case never
    case interval(Duration)
  }

  /// A setting that could not be read, and may have been meant to restrict the finger.
  package struct UnreadLine: Equatable, Sendable {
    /// The one service that it can have been about; nil for all.
    package var service: String?
    package var cause = Cause.settingNotUnderstood
    /// Where it is, and what is wrong with it.
    package var text = ""

    package init(_ text: String, about service: String? = nil, cause: Cause = .settingNotUnderstood) {
      self.text = text
      self.service = service
      self.cause = cause
    }
  }

  /// `sudo -i` and `su -l` have services of their own. A setting for the command covers them.
  private static let commandsOfServices = ["sudo-i": "sudo", "sudo-rs": "sudo", "su-l": "su", "su-rs": "su"]

  package var maxMisses = 5
  package var passwordAfterBoot = false
  package var passwordEvery = PasswordEvery.standard
  package var reclaimSensorStorage = false
  /// A driver, a reader's id, or part of its name.
  package var preferredReader: String?
  package var modes: [String: Mode] = [:]
  package var unreadLines: [UnreadLine] = []

  package init() {}

  /// Touch ID asks for the password every 156 hours. A directory can lock an account unseen, so there it is asked sooner.
  func passwordInterval(forDirectoryAccount isInDirectory: Bool) -> Duration? {
    switch passwordEvery {
    case .standard: .seconds((isInDirectory ? 48 : 156) * 3600)
    case .never: nil
    case .interval(let interval): interval
    }
  }

  /// What `auto` means for a service, in a stack of the usual shape.
  package func mode(for service: String) -> Mode { modeSetting(for: service) ?? HostKind.automaticMode(for: service) }

  func modeSetting(for service: String) -> Mode? {
    let mode = modes[service] ?? Self.commandsOfServices[service].flatMap { modes[$0] }
    return mode == .auto ? nil : mode
  }

  /// Why a finger may not stand in for the password in one of these services.
  package func obstacle(toServices services: [String]) -> Refusal? {
    let names = services + services.compactMap { Self.commandsOfServices[$0] }
    if let line = unreadLines.first(where: { $0.service.map(names.contains) ?? true }) {
      return Refusal(line.cause, line.text)
    }
    let isOff = services.contains { modeSetting(for: $0) == .off || modeSetting(for: $0) == .passwordOnly }
    return isOff ? Refusal(.passwordRequired) : nil
  }
}

/// The waits that the rules name. Tests shorten them.
package struct Timing: Sendable {
  /// After this long, a request that might be behind a lock screen gives the reader up.
  package var unattended = Duration.seconds(60)
  /// How long a finger that is already down may finish its scan after a cancel.
  package var lastScan = Duration.seconds(2)
  /// How long a driver may finish after its result, on the bus. fprintd's `VerifyStop` waits as long.
  package var finish = Duration.seconds(1)
  /// How long the reader must stay untouched before a resumed request believes it.
  package var settle = Duration.milliseconds(750)
  /// The same after any result, on a reader that announces a finger as it comes down.
  package var lift = Duration.milliseconds(300)
  /// How long the reader stays open after a request, to see its finger go and to be ready for the next. The kernel suspends
  /// it 2 s after that.
  package var linger = Duration.seconds(6)
  /// How long after sleep a reader may be missing or failing without that being news.
  package var wake = Duration.seconds(60)

  package init() {}
}
