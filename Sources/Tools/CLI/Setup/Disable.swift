import WhorlCSystem
import WhorlClient
import WhorlStateFiles
import WhorlSystem
import WhorlWire

/// `whorl disable`.
extension Switch {
  func disable() throws {
    guard geteuid() == 0 else { throw Refusal(.notPermitted) }
    let changes = Changes.load()
    let teardown = try PAMTeardown(undoing: changes ?? Changes())
    var plan = teardown.plan
    if changes != nil {
      plan.append(
        Self.hasFprintd ? tr("stop whorld, and give the reader and the bus name back to fprintd") : tr("stop whorld"))
    }
    if Files.exists(DaemonClient.passkeyRelayPath) { plan.append(tr("switch passkeys off")) }
    let vault = VaultLayout()
    if Files.hasEntries(vault.keptPasswords) { plan.append(tr("erase the login passwords that are kept for keyrings")) }
    let warnings = teardown.warnings + (Changes.isDamaged ? Self.damageWarning : [])
    if Changes.isDamaged { plan.append(tr("stop whorld, and give up the bus name")) }
    if !plan.isEmpty || !warnings.isEmpty { try agree(to: plan, warnings: warnings) }

    // The PAM files may have changed while the question waited. If that changes what was agreed to, ask again.
    let latestChanges = Changes.load() ?? Changes()
    let latest = try PAMTeardown(undoing: latestChanges)
    guard latest.plan == teardown.plan, latest.warnings == teardown.warnings else { return try disable() }
    try undo(latestChanges, with: latest)
    try Files.removeTree(vault.keptPasswords)
    try? vault.eraseMachineKeyIfUnneeded()
    KernelKeyring.removeAllKeys(in: vault)
    call.report(
      .object(["enabled": .bool(false), "changes": .strings(plan)]),
      tr("Whorl is off. Prints, secrets and keys have been kept."))
  }

  private static var damageWarning: [String] {
    guard hasFprintd else {
      return [tr("%1 is damaged or missing, so some of Whorl's changes may stay.", Changes.path)]
    }
    guard Profiles.areUsed else {
      return [
        tr("%1 is damaged or missing. To use fprintd again, run: sudo systemctl unmask fprintd.service", Changes.path)
      ]
    }
    return [
      tr("%1 is damaged or missing, so how fprintd was set up is not known. To use fprintd again, run:", Changes.path),
      "  sudo systemctl unmask fprintd.service && sudo pam-auth-update --enable fprintd",
    ]
  }

  /// Undoes `whorl enable`. The PAM files come first, so that whatever else fails, no stack is left needing the module.
  func undo(_ changes: Changes, with teardown: PAMTeardown) throws {
    // pam-config's watch may be running `whorl enable` just now. Stopping the watch stops that too, and the job mode
    // keeps it from starting the watch again in the meantime.
    if !now.isEmpty {
      _ = Subprocess.run(["systemctl", "stop", "--job-mode=replace-irreversibly", DirectSetup.watchUnit])
    }
    _ = Subprocess.run(["systemctl", "disable"] + now + [DirectSetup.watchUnit])
    try teardown.apply()

    if (try? Files.read(Self.activationFile)) == Self.activation { try Files.remove(Self.activationFile) }
    try changes.restore(Self.activationFile)
    for folder in Self.activationFolders where changes["made:" + folder] { Files.removeFolderIfEmpty(folder) }
    reloadBus()
    _ = Subprocess.run(["systemctl", "disable"] + now + Self.relayUnits)
    _ = Subprocess.run(["systemctl", "--global", "disable", Self.agentUnit])
    tellUsers(["stop", Self.agentUnit])
    _ = Subprocess.run(["systemctl", "disable"] + now + Self.units)
    if !now.isEmpty { _ = Subprocess.run(["systemctl", "stop", "whorl-passcode.socket"]) }
    if changes["masked-fprintd"] { try Self.run(["systemctl", "unmask", "fprintd.service"]) }
    try Files.remove(Changes.path)
  }
}
