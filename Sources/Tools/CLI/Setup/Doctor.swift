import WhorlCSystem
import WhorlClient
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// Answers "why doesn't my reader work?". Its findings name no user, host or serial number.
package struct Doctor {
  package struct Finding: Sendable {
    let id: String
    package let problem: String
    /// The command or advice that fixes the problem. It must be safe to paste into a shell.
    package let fix: String
    /// The names of the user's secrets and keys that the finding is about. A bug report leaves them out.
    package var names: [String] = []

    /// The finding's entry in the installed manual.
    package var link: String { "file://" + sharedFolder + "/manual/troubleshooting.md#" + id }
  }

  private(set) var facts = [("whorl", version)]
  package private(set) var findings: [Finding] = []

  package init(asking daemon: Result<DaemonClient, Refusal>) {
    let status = Result { () throws(Refusal) in try daemon.get().status() }
    facts.append((tr("System"), Self.systemName))
    let known = try? status.get()
    if let known {
      facts += [(tr("Reader"), known.reader?.printable() ?? tr("none")), (tr("Fingers"), String(known.fingers.count))]
    }

    if case .failure(let refusal) = status {
      let fix =
        Files.exists("/etc/systemd/system/sockets.target.wants/whorld.socket")
        ? "sudo systemctl restart whorld" : "sudo whorl enable"
      let silent = refusal.detail.isEmpty ? "whorld" : refusal.detail
      add(
        "daemon-down",
        refusal.cause == .daemonNotAnswering ? tr("%1 is not answering.", silent) : tr("whorld cannot be reached."), fix
      )
    }
    if let known, known.reader == nil, let failure = Self.failureOfReaderProcess(asking: daemon) {
      add("reader-process", failure, "journalctl -t whorl-reader -t whorld")
    } else {
      examineReader(isMissing: known.map { $0.reader == nil })
    }
    examineStacks()
    if let known {
      examineTally(of: known.user)
      examine(known)
      examine(Result { () throws(Refusal) in try daemon.get().keyringState() })
      if let vault = try? daemon.get().vaultReport() { findings += vault.findings(hiding: known.user) }
    }
  }

  static var systemName: String {
    let name = Files.text("/etc/os-release")?.lines.value(of: "PRETTY_NAME") ?? "?"
    return name.filter { $0 != "\"" }.printable()
  }

  var findingsAsJSON: JSON {
    .array(
      findings.map {
        .object([
          "id": .string($0.id), "problem": .string(([$0.problem] + $0.names).joined(separator: "\n")),
          "fix": .string($0.fix), "link": .string($0.link),
        ])
      })
  }

  private mutating func add(_ id: String, _ problem: String, _ fix: String) {
    findings.append(Finding(id: id, problem: problem, fix: fix))
  }

  /// Formats a fix that is advice and not a command. If it is pasted, a shell takes it for a comment, or at worst finds
  /// no command named `#`.
  private func advice(_ text: String) -> String { "# " + text }

  /// Formats a command that the affected user has to run. Root gets it only as advice, since root may be asking about
  /// somebody else, and `$USER` would then be the wrong account.
  private func forOwnAccount(_ command: String) -> String {
    getuid() == 0 ? advice(tr("as that user, run: %1", command)) : command
  }

  /// The daemon's latest problem, if that was with whorl-reader.
  private static func failureOfReaderProcess(asking daemon: Result<DaemonClient, Refusal>) -> String? {
    guard case .problems(let lines)? = try? daemon.get().run(Request(.listProblems)),
      let latest = lines.last, latest.words.contains("whorl-reader")
    else { return nil }
    return tr("libfprint's process is failing (%1).", latest.printable())
  }

  private mutating func examineReader(isMissing: Bool?) {
    let processes = ((try? Files.list("/proc")) ?? []).filter { Int($0) != nil }
    if processes.contains(where: { Files.text("/proc/\($0)/comm")?.trimmed == "fprintd" }) {
      add("fprintd-running", tr("fprintd is running, and can hold the reader."), "sudo whorl enable")
    }
    let plugged = USBReader.plugged
    for reader in plugged where reader.isWithheld && reader.isSupported {
      add(
        "reader-not-permitted", tr("udev has not given the reader with the USB id %1 to whorl-reader.", reader.id),
        "sudo udevadm trigger --subsystem-match=usb")
    }
    guard isMissing != false else { return }
    for reader in plugged where !(reader.isWithheld && reader.isSupported) {
      if !reader.isSupported {
        add(
          "unsupported-reader", tr("libfprint does not support the reader with the USB id %1.", reader.id),
          "xdg-open https://fprint.freedesktop.org/supported-devices.html")
      } else if isMissing == true {
        add(
          "reader-not-started", tr("libfprint could not start the reader with the USB id %1.", reader.id),
          "sudo systemctl restart whorld")
      }
    }
    if plugged.isEmpty, isMissing == true {
      add(
        "no-reader", tr("No fingerprint reader was found. It may be switched off in the firmware's settings."),
        advice(tr("look for it in the settings of the firmware, and in the output of lsusb")))
    }
  }

  /// The stacks of the PAM services that should offer a finger.
  private let hosts = PAMFolders.system.services.filter {
    [.together, .askFirst, .fingerOnly].contains(HostKind.automaticMode(for: $0))
  }.map { PAMStack(of: $0) }

  private mutating func examineTally(of user: String) {
    let faillocks = (hosts + [PAMStack(of: passcodeService)]).flatMap(\.rules).compactMap(Faillock.init)
    let isRoot = getpwnam(user)?.pointee.pw_uid == 0
    guard let lock = faillocks.first(where: { $0.hasLocked(user, isRoot: isRoot, at: Int64(time(nil))) }) else {
      return
    }
    let folder = lock.unusualFolder.map { " --dir " + $0.shellWord } ?? ""
    add(
      "account-locked",
      tr(
        "pam_faillock has locked the account after wrong passwords, so a matching finger is refused too. Unless it is set to last, the lock ends by itself."
      ),
      forOwnAccount("su -l -c \"faillock --user $USER --reset\(folder.printable())\""))
  }

  private mutating func examineStacks() {
    let missing = hosts.filter { !$0.contains("pam_whorl.so") }.map(\.service)
    if !missing.isEmpty {
      add(
        "module-missing", tr("pam_whorl.so is missing from: %1.", missing.joined(separator: " ")), "sudo whorl enable")
    }
    for problem in Set(hosts.compactMap { $0.problem?.text }).sorted() {
      add(
        "stack-unreadable", tr("A PAM stack cannot be evaluated, and gets no finger (%1).", problem),
        advice(tr("correct that file")))
    }
    let misplaced = Dictionary(grouping: hosts) { $0.placementProblem ?? "" }.filter { !$0.key.isEmpty }
    for (reason, stacks) in misplaced.sorted(by: { $0.key < $1.key }) {
      let services = stacks.map(\.service).joined(separator: " ")
      add(
        "module-misplaced", tr("pam_whorl.so is wrongly placed for %1: %2.", services, reason),
        advice(tr("move its line in /etc/pam.d, as the manual page pam_whorl shows")))
    }
    for path in Set(hosts.compactMap { $0.leftoverFprintd?.path }).sorted() {
      add(
        "fprintd-in-stack", tr("pam_fprintd.so is still in %1, where it keeps a typed password waiting.", path),
        path == Profiles.sharedStack || !Profiles.areUsed ? "sudo whorl enable" : advice(tr("delete its line")))
    }
    let wrongOptions = hosts.flatMap(\.rules).filter(\.isWhorl).flatMap { ModuleOptions($0.arguments).problems }
    for problem in Set(wrongOptions).sorted() {
      add("module-option", "pam_whorl.so: " + problem, "grep -r pam_whorl.so /etc/pam.d")
    }
    for copy in VendorCopy.outdated {
      add("stack-outdated", tr("%1 hides a later change to %2.", copy.path, copy.vendorPath), "sudo whorl enable")
    }
    if let base = Authselect.changedBase {
      add("stack-outdated", tr("Whorl's authselect profile hides a later change to %1.", base), "sudo whorl enable")
    }
    examinePasscodeStack()
  }

  private mutating func examinePasscodeStack() {
    let stack = PAMStack(of: passcodeService)
    let fix = "sudoedit /etc/pam.d/" + passcodeService
    if let module = stack.wayAroundPassword {
      add(
        "passcode-without-password", tr("In the stack of whorl-passcode, %1 can succeed without the password.", module),
        fix)
    } else if !stack.admitsPasswordAlone {
      add("passcode-unusable", tr("The stack of whorl-passcode is missing, or refuses the right password."), fix)
    }
  }

  private mutating func examine(_ keyring: Result<KeyringState, Refusal>) {
    switch keyring {
    case .failure(let refusal):
      guard refusal.cause == .tpmFailure else { return }
      let problem = tr("The password that is kept for the keyring cannot be read.") + " " + refusal.message
      add("keyring-unavailable", problem, "whorl keyring enable")
    case .success(let state):
      facts.append((tr("Keyring"), state == .off ? tr("off") : tr("on")))
      guard state != .off else { return }
      if state != .ready { add("keyring-needs-password", tr("Keyring: %1", state.summary), "whorl unlock") }
      if let problem = KeyringLogins().problem { add("keyring-stack", problem, "man pam_whorl") }
    }
  }

  /// Returns `text` with the user's name taken out of paths. It also takes the device's id, often a serial number, out
  /// of `USER/DRIVER/DEVICE`, and out of a quoted setting such as “reader = DRIVER/DEVICE”.
  static func anonymous(_ text: String, user: String) -> String {
    var parts = text.split(separator: "/", omittingEmptySubsequences: false).map(String.init)
    // Keep anything from a colon on: a path's last part is followed by a colon and by what is wrong with the file.
    func replace(at index: Int, with word: String) { parts[index] = word + parts[index].drop { $0 != ":" } }
    for index in parts.indices.dropFirst() where parts[index].prefix(while: { $0 != ":" }) == user {
      replace(at: index, with: "USER")
      if index + 2 < parts.count { replace(at: index + 2, with: "DEVICE") }
    }
    for index in parts.indices.dropFirst() {
      let isQuoted = parts[index - 1].last(where: "“”".contains) == "“"
      if isQuoted { parts[index] = "DEVICE" + parts[index].drop { $0 != "”" } }
    }
    return parts.joined(separator: "/").printable()
  }

  private mutating func examine(_ status: Status) {
    func anonymous(_ text: String) -> String { Self.anonymous(text, user: status.user) }
    guard status.biometrics?.cause != .accountChanged else {
      // Put the placeholders OLD and NEW in the message, since a report must not hold the accounts' real names.
      return add("account-changed", Refusal(.accountChanged, "OLD/NEW").message, "sudo whorl account list")
    }
    if status.fingers.isEmpty, status.reader != nil { add("no-prints", tr("No finger is enrolled."), "whorl enroll") }
    for warning in status.warnings { add("warning", anonymous(warning), "whorl status") }
    let explained: [Cause] = [.noPrints, .damagedPrints, .noReader, .accountLocked]
    guard let obstacle = status.biometrics, !explained.contains(obstacle.cause) else { return }
    let (id, fix) =
      switch obstacle.cause {
      case .settingsNotUTF8: ("settings-encoding", "whorl status")
      case .settingNotUnderstood: ("settings-unreadable", "sudoedit /etc/whorl.conf && sudo systemctl reload whorld")
      case .accountExpired: ("account-expired", forOwnAccount("su -l -c \"chage -E -1 -I -1 $USER\""))
      case .accountRefused: ("account-refused", advice(tr("ask the administrator to unlock it")))
      case .passwordExpired: ("password-expired", forOwnAccount("passwd"))
      case _ where obstacle.outcome == .lockout: ("locked-out", "whorl unlock")
      case .lidShut: ("lid-shut", advice(tr("open the lid")))
      case .remote, .notAtSeat, .inactiveSession, .background:
        ("not-present", advice(tr("run it at the screen of the computer itself")))
      case .passcodeNotSet: ("no-password", forOwnAccount("sudo passwd \"$USER\""))
      case .printsForOtherReader: ("other-reader", "whorl enroll")
      case .storageFailure: ("storage", "df /var/lib/whorl")
      default: ("unavailable", "journalctl -u whorld")
      }
    add(id, anonymous(obstacle.message), fix)
  }
}
