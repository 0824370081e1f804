import WhorlWire

package struct Settings: Equatable, Sendable {
  package enum PasswordEvery: Equatable, Sendable {
    /// `password-every` is not set, so `passwordInterval` gives the default.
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

  /// How often the password is due; nil for never. The default is Touch ID's 156 hours. It is 48 for a directory
  /// account, which the directory can lock without this machine being told.
  package func passwordInterval(forDirectoryAccount isInDirectory: Bool) -> Duration? {
    switch passwordEvery {
    case .standard: .seconds((isInDirectory ? 48 : 156) * 3600)
    case .never: nil
    case .interval(let interval): interval
    }
  }

  /// The mode of a service whose stack has the usual shape: its setting, or else its automatic mode.
  package func mode(for service: String) -> Mode { modeSetting(for: service) ?? HostKind.automaticMode(for: service) }

  package func modeSetting(for service: String) -> Mode? {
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
