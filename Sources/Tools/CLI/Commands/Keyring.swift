import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var keyring: Command {
    let actions: [(name: String, summary: String, run: (Invocation, DaemonClient) throws -> Void)] = [
      ("status", tr("whether a login by finger opens the keyring"), reportKeyring),
      ("enable", tr("take your password, and keep it for the keyring"), enableKeyring),
      ("disable", tr("erase the kept password"), disableKeyring),
    ]
    return Command(
      name: "keyring", operands: "[status|enable|disable]", summary: tr("Open the keyring after a login by finger."),
      details: table(actions.map { ($0.name, $0.summary) }),
      options: [
        Option("unencrypted-disk", tr("keep the password though the disk is not encrypted")), .user, .yes, .json,
      ],
      words: actions.map(\.name), operandLimit: 1
    ) { call in
      let run = try Invocation.choose(
        call.operands.first ?? "status", tr("action"), from: actions.map { ($0.name, $0.run) })
      try run(call, try call.connect())
    }
  }

  private static func enableKeyring(_ call: Invocation, _ daemon: DaemonClient) throws {
    try daemon.run(
      Request(.enableKeyring(allowingUnencryptedDisk: call.arguments.has("unencrypted-disk"))),
      ask: call.askingPassword(to: tr("go ahead"), warning: KeyringState.risks))
    try reportKeyring(call, daemon)
  }

  private static func disableKeyring(_ call: Invocation, _ daemon: DaemonClient) throws {
    try daemon.run(Request(.disableKeyring))
    try reportKeyring(call, daemon)
  }

  private static func reportKeyring(_ call: Invocation, _ daemon: DaemonClient) throws {
    let state = try daemon.keyringState()
    let logins = KeyringLogins()
    var lines = [tr("Keyring: %1", state.summary)]
    if state != .off, !logins.working.isEmpty {
      lines.append(tr("It opens at: %1", logins.working.joined(separator: " ")))
    }
    if state != .off, let problem = logins.problem { lines.append(problem) }
    call.report(
      .object(["enabled": .bool(state != .off), "state": .string("\(state)"), "services": .strings(logins.working)]),
      lines.joined(separator: "\n"))
  }
}

extension KeyringState {
  /// What a user has to know before Whorl keeps their password.
  package static var risks: [String] {
    [
      tr("Whorl will keep your login password, and hand it to your keyring when you log in by finger."),
      tr("Root can then get it, and so can a thief who can read this disk or boot this computer into another system."),
      tr("Whoever fools the reader gets your keyring too. To erase the password, run: whorl keyring disable"),
    ]
  }

  package var summary: String {
    switch self {
    case .off: tr("off; a login by finger leaves it locked")
    case .ready: tr("on; a login by finger opens it")
    case .passwordChanged: tr("on, but your password has changed. Type the new one at sudo, or run: whorl unlock")
    case .fingerAdded: tr("on, but a new finger opens it only once you have typed your password. Run: whorl unlock")
    }
  }
}
