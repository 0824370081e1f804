import CSystem
import WhorlClient
import WhorlCore
import WhorlSystem
import WhorlWire

/// `whorl enable` and `whorl disable`.
struct Switch {
  private static let parts = ["auth", "account", "password", "session", "session-noninteractive"]
  /// All that pam-auth-update writes.
  private static let managedFiles =
    parts.map { "/etc/pam.d/common-" + $0 } + (parts + ["seen"]).map { "/var/lib/pam/" + $0 }
  private static let fingerServices = ["gdm-fingerprint", "kde-fingerprint"]
  /// The bus looks here before /usr/share, where fprintd's file of the same name is.
  private static let activationFile = "/usr/local/share/dbus-1/system-services/net.reactivated.Fprint.service"
  private static let units = ["whorld.socket", "whorld.service"]

  let call: Invocation

  private var hasProfiles: Bool { Files.exists("/usr/sbin/pam-auth-update") }
  private var now: [String] { Files.exists("/run/systemd/system") ? ["--now"] : [] }

  // MARK: Enabling

  func enable() throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    let hadFprintd = PAMStack(service: "common-auth").contains("pam_fprintd.so")
    let fingerFiles = Self.fingerServices.compactMap { service -> (path: String, text: String)? in
      guard let text = PAMStack.text(of: service), PAMEdits.replacingFprintd(in: text) != text
      else { return nil }
      return ("/etc/pam.d/" + service, PAMEdits.replacingFprintd(in: text))
    }
    var plan = [
      tr("stop and mask fprintd.service; the bus starts whorld in its place (%1)", Self.activationFile),
      tr("enable and start whorld"),
    ]
    if hasProfiles {
      plan.append(
        hadFprintd
          ? tr("in common-auth, put pam_whorl.so in place of pam_fprintd.so")
          : tr("in common-auth, put pam_whorl.so before the password"))
      plan += fingerFiles.map { tr("in %1, put pam_whorl.so in place of pam_fprintd.so", $0.path) }
    }
    try agree(to: plan, warnings: hasProfiles && hadFprintd ? lossWarning() : [])

    let wasEnabled = Changes.load() != nil
    var changes = Changes.load() ?? Changes()
    do {
      try handOver(&changes)
      if hasProfiles {
        changes["fprintd-profile"] = changes["fprintd-profile"] || hadFprintd
        let files = Self.managedFiles + fingerFiles.map(\.path)
        // Files that others have edited since an earlier enable must not be put back over those edits.
        let tracked = files.filter { !wasEnabled || changes.canRestore($0) || fingerFiles.map(\.path).contains($0) }
        try changes.remember(files)
        try updateProfiles(["--enable", "whorl"] + (hadFprintd ? ["--remove", "fprintd"] : []))
        for (path, text) in fingerFiles { try Changes.write(Array(text.utf8), to: path) }
        try changes.noteResult(tracked)
        try checkPasswordPath()
      }
    } catch {
      let isUndone = !wasEnabled && (try? undo(changes)) != nil
      printError(isUndone ? tr("Every change has been undone.") : tr("To switch Whorl off, run: sudo whorl disable"))
      throw error
    }
    let manual = hasProfiles ? [] : manualSteps()
    call.report(
      .object(["enabled": .bool(true), "changes": .strings(plan), "manualSteps": .strings(manual)]),
      (manual + [tr("Whorl is on. Add a finger with: whorl enroll")]).joined(separator: "\n"))
  }

  private func handOver(_ changes: inout Changes) throws {
    try changes.remember([Self.activationFile])
    for folder in Self.activationFolders where !Files.exists(folder) { changes["made:" + folder] = true }
    if linkTarget("/etc/systemd/system/fprintd.service") != "/dev/null" { changes["masked-fprintd"] = true }
    try changes.save()
    let activation =
      "[D-BUS Service]\nName=net.reactivated.Fprint\nExec=/bin/false\nUser=root\nSystemdService=whorld.service\n"
    try Changes.write(Array(activation.utf8), to: Self.activationFile)
    reloadBus()
    if !now.isEmpty { _ = Subprocess.run(["systemctl", "stop", "fprintd.service"]) }
    try run(["systemctl", "mask", "fprintd.service"])
    try run(["systemctl", "enable"] + now + Self.units)
  }

  /// First by walking the stack, then by running it as far as its question, through the daemon.
  private func checkPasswordPath() throws {
    let stack = PAMStack(service: "common-auth")
    guard stack.contains("pam_whorl.so") else {
      throw Failure(
        ([tr("pam-auth-update left common-auth alone, because it has been edited by hand.")] + manualSteps()).joined(
          separator: "\n"))
    }
    guard stack.admitter(passwordIsRight: true) != nil else {
      throw Failure(tr("The new stack would refuse the right password."))
    }
    guard !now.isEmpty else { return }
    var wasAsked = false
    func noteQuestion(_ question: Question) -> SecretBytes? {
      wasAsked = wasAsked || question.style == .hidden
      return nil
    }
    do throws(Refusal) {
      try DaemonClient(as: Origin(user: call.user)).run(.provePassword(nil), ask: noteQuestion)
    } catch {
      guard wasAsked || error.cause == .passcodeNotSet else { throw error }
    }
  }

  private func lossWarning() -> [String] {
    let settings = SettingsFile((try? Files.read("/etc/whorl.conf")) ?? [], name: "").settings
    let losers = PAMStack.services.filter { service in
      let own = PAMStack.text(of: service)?.lines.compactMap(PAMRule.init) ?? []
      return settings.mode(for: service) == .off && service != passcodeService
        && !own.contains { $0.module == "pam_fprintd.so" }
        && PAMStack(service: service).contains("pam_fprintd.so")
    }
    guard !losers.isEmpty else { return [] }
    return [
      tr("These services will lose the finger, and take the password only:"),
      "  " + losers.joined(separator: " ").printable(limit: 4000),
      tr("To keep it for one, add this to /etc/whorl.conf: mode.SERVICE = finger-first"),
    ]
  }

  private func manualSteps() -> [String] {
    PAMStack.services.flatMap { service -> [String] in
      guard let path = PAMStack.path(of: service), let text = Files.text(path), service != passcodeService else {
        return []
      }
      var steps =
        PAMEdits.advice(for: text).map {
          [
            tr("In %1, add the first of these lines above the second:", path), "  " + $0.line,
            "  " + $0.above.printable(),
          ]
        } ?? []
      if PAMEdits.replacingFprintd(in: text) != text {
        let isBesidePassword = PAMStack(service: service).rules.contains(where: \.checksPassword)
        steps.append(
          isBesidePassword
            ? tr("In %1, delete the pam_fprintd.so line.", path)
            : tr("In %1, put pam_whorl.so in place of pam_fprintd.so.", path))
      }
      return steps
    }
  }

  // MARK: Disabling

  func disable() throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    let changes = Changes.load()
    var plan = filesNamingWhorl.map { tr("take pam_whorl.so out of %1", $0) }
    if changes?["fprintd-profile"] == true { plan.append(tr("put pam_fprintd.so back in common-auth")) }
    if changes != nil { plan.append(tr("stop whorld, and give the reader and the bus name back to fprintd")) }
    if !plan.isEmpty { try agree(to: plan, warnings: []) }
    try undo(changes ?? Changes())
    call.report(
      .object(["enabled": .bool(false), "changes": .strings(plan)]),
      tr("Whorl is off. Prints and secrets have been kept."))
  }

  private var filesNamingWhorl: [String] {
    PAMStack.services.map { "/etc/pam.d/" + $0 }.filter {
      Files.text($0)?.lines.compactMap(PAMRule.init).contains(where: \.isWhorl) == true
    }
  }

  /// PAM comes first: whatever else fails, no stack is left naming the module.
  private func undo(_ changes: Changes) throws {
    let isUntouched = Self.managedFiles.allSatisfy(changes.canRestore)
    if hasProfiles, PAMStack(service: "common-auth").contains("pam_whorl.so") {
      try? updateProfiles(["--remove", "whorl"] + (changes["fprintd-profile"] ? ["--enable", "fprintd"] : []))
    }
    // If fprintd has been removed in the meantime, the old bytes would name a missing module.
    let hasFprintd = Files.exists("/usr/share/pam-configs/fprintd")
    if isUntouched, hasFprintd || !changes["fprintd-profile"] {
      for file in Self.managedFiles { try changes.restore(file) }
    }
    for file in Self.fingerServices.map({ "/etc/pam.d/" + $0 }) where changes.canRestore(file) {
      try changes.restore(file)
    }
    for file in filesNamingWhorl {
      let module = hasFprintd && Self.fingerServices.contains(file.lastPathComponent) ? "pam_fprintd.so" : "pam_deny.so"
      if let text = Files.text(file) {
        try Changes.write(Array(PAMEdits.removingWhorl(from: text, inFavourOf: module).utf8), to: file)
      }
    }

    try changes.restore(Self.activationFile)
    for folder in Self.activationFolders where changes["made:" + folder] { Files.removeFolderIfEmpty(folder) }
    reloadBus()
    _ = Subprocess.run(["systemctl", "disable"] + now + Self.units)
    if !now.isEmpty { _ = Subprocess.run(["systemctl", "stop", "whorl-passcode.socket"]) }
    if changes["masked-fprintd"] { try run(["systemctl", "unmask", "fprintd.service"]) }
    try Files.remove(Changes.path)
  }

  // MARK: Tools

  /// Innermost first.
  private static var activationFolders: [String] {
    Array(sequence(first: activationFile.parentFolder, next: \.parentFolder).prefix(3))
  }

  private func agree(to plan: [String], warnings: [String]) throws {
    for line in [tr("This will:")] + plan.map({ "  - " + $0 }) + warnings { printError(line) }
    try call.confirm(tr("Go ahead?"))
  }

  private func updateProfiles(_ arguments: [String]) throws {
    try run(["/usr/sbin/pam-auth-update", "--package"] + arguments)
  }

  private func reloadBus() { if !now.isEmpty { _ = Subprocess.run(["systemctl", "reload", "dbus.service"]) } }

  private func run(_ command: [String]) throws {
    // The files that these make are for everybody to read, whatever the caller's mask.
    umask(0o022)
    let (status, output) = Subprocess.run(["env", "DEBIAN_FRONTEND=noninteractive"] + command)
    guard status == 0 else { throw Failure(tr("“%1” failed: %2", command.joined(separator: " "), output.trimmed)) }
  }
}
