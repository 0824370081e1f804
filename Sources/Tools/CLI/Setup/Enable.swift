import WhorlCSystem
import WhorlClient
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// `whorl enable`.
extension Switch {
  func enable() throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    // Stop if the record of changes is damaged. A new record would take Whorl's own changes for the original state.
    guard !Changes.isDamaged else {
      throw Failure(tr("%1 is damaged or missing. First run: sudo whorl disable", Changes.path))
    }
    // open-fprintd drives readers that libfprint does not, through programs that whorld cannot serve.
    guard !Self.hasOpenFprintd else {
      throw Failure(
        tr(
          "open-fprintd drives the reader on this computer, and Whorl cannot take its place. Nothing has been changed.")
      )
    }
    let earlier = Changes.load()
    let setup = makePAMSetup(after: earlier)
    var plan = [
      Self.hasFprintd
        ? tr("stop and mask fprintd.service; the bus starts whorld in its place (%1)", Self.activationFile)
        : tr("let desktops reach whorld on the bus (%1), and keep other daemons off the reader", Self.activationFile),
      tr("enable and start whorld"),
      tr("run whorl-agent for each user, to show what a touch is for"),
    ]
    plan += setup.plan
    try agree(to: plan, warnings: lossWarning() + setup.warnings)
    try setup.check()

    let wasEnabled = earlier != nil
    var changes = earlier ?? Changes()
    do {
      try handOver(&changes)
      try setup.apply(recordingIn: &changes, wasEnabled: wasEnabled)
      try checkPasswordPath()
    } catch {
      let isUndone = !wasEnabled && (try? undo(changes, with: PAMTeardown(undoing: changes))) != nil
      printError(isUndone ? tr("Every change has been undone.") : tr("To switch Whorl off, run: sudo whorl disable"))
      throw error
    }
    let manual = setup.manualSteps
    call.report(
      .object(["enabled": .bool(true), "changes": .strings(plan), "manualSteps": .strings(manual)]),
      (manual + [tr("Whorl is on.") + (call.arguments.has("brief") ? "" : " " + nextStep)]).joined(separator: "\n"))
  }

  private var nextStep: String {
    guard !now.isEmpty, let status = try? call.connect().status() else {
      return tr("To see how it is doing, run: whorl doctor")
    }
    if status.reader == nil {
      return tr("No fingerprint reader was found, so only passwords work. To learn why, run: whorl doctor")
    }
    if status.fingers.isEmpty { return tr("To add a finger, run: whorl setup") }
    return tr("The fingers of %1 are enrolled already. To try one, run: whorl verify", status.user)
  }

  private func handOver(_ changes: inout Changes) throws {
    try changes.remember([Self.activationFile])
    for folder in Self.activationFolders where !Files.exists(folder) { changes["made:" + folder] = true }
    if linkTarget("/etc/systemd/system/fprintd.service") != "/dev/null" { changes["masked-fprintd"] = true }
    try changes.save()
    try Changes.write(Self.activation, to: Self.activationFile)
    reloadBus()
    if !now.isEmpty { _ = Subprocess.run(["systemctl", "stop", "fprintd.service"]) }
    try Self.run(["systemctl", "mask", "fprintd.service"])
    try Self.run(["systemctl", "enable"] + now + Self.units)
    try Self.run(["systemctl", "--global", "enable", Self.agentUnit])
    tellUsers(["start", Self.agentUnit])
  }

  /// Checks that the daemon can ask for a password, by running the new stack as far as its password prompt.
  private func checkPasswordPath() throws {
    guard !now.isEmpty else { return }
    var wasAsked = false
    func noteQuestion(_ question: Question) -> SecretBytes? {
      wasAsked = wasAsked || question.style == .hidden
      return nil
    }
    do throws(Refusal) {
      try DaemonClient(as: Origin(user: call.user)).run(
        Request(.authenticate(Challenge([.passcode]))), ask: noteQuestion)
    } catch {
      guard wasAsked || error.cause == .passcodeNotSet else { throw error }
    }
  }

  /// Names the services that get a finger from the shared stack's pam_fprintd, and would get none from Whorl.
  private func lossWarning() -> [String] {
    let settings = SettingsFile(at: "/etc/whorl.conf").settings
    let shared = ["common-auth", "system-auth"]
    let losers = PAMFolders.system.services.filter { service in
      let stack = PAMStack(of: service)
      // Skip a file with no auth rules of its own, such as common-account, whose stack falls back to the
      // service `other`.
      let rules =
        stack.files.dropFirst().contains { $0.path.hasSuffix("/other") } ? [] : stack.rules.filter(\.isFprintd)
      return settings.mode(for: service) == .off && service != passcodeService && !shared.contains(service)
        && !rules.isEmpty && rules.allSatisfy { shared.contains($0.path.lastPathComponent) }
    }
    guard !losers.isEmpty else { return [] }
    return [
      tr("These services will take the password only, unless their program runs without privileges, as lockers do:"),
      "  " + losers.joined(separator: " ").printable(limit: 4000),
      tr("To keep the finger for one, add this to /etc/whorl.conf: mode.SERVICE = ask-first"),
    ]
  }
}
