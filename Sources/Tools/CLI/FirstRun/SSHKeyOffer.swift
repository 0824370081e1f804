import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Makes a key, has ssh find whorl-agent, and has git sign with the key.
struct SSHKeyOffer: Offer {
  /// git-signing.conf names this key too.
  static let keyName = "ssh"
  private static let unit = "whorl-ssh-environment.service"
  private static let profiles = [".bash_profile", ".bash_login", ".profile", ".zprofile"]

  let home: Home
  let call: Invocation
  private let signing: GitInclude

  init(home: Home, call: Invocation) {
    self.home = home
    self.call = call
    signing = GitInclude("git-signing.conf", in: home)
  }

  var title: String { tr("Log in with SSH and sign git commits at a touch:") }

  /// Not for someone who has SSH keys or signs already, and would find their habits changed.
  var isDefault: Bool {
    !((try? Files.list(home.path + "/.ssh")) ?? []).contains { $0.hasPrefix("id_") || $0 == "config" } && !signsAlready
  }

  var changes: [Change] {
    guard Subprocess.find("ssh-keygen") != nil else { return [] }
    var changes: [Change] = []
    if key == nil {
      changes.append(Change(tr("make the key “%1”, which cannot leave this computer", Self.keyName), make: makeKey))
    }
    if let profile, profilesWithLine.isEmpty {
      changes.append(
        Change(tr("add a line to %1 that sets SSH_AUTH_SOCK; your other keys keep working", home.short(profile.path))) {
          try profile.edit { [profileLine] + $0 }
        })
    }
    if Switch.now != [], !isUnitEnabled {
      changes.append(
        Change(tr("enable your unit %1, which sets it for graphical programs", Self.unit)) {
          try Switch.run(["systemctl", "--user", "enable", Self.unit])
        })
    }
    if GitInclude.hasGit, !signing.isIncluded, !signsAlready {
      changes.append(signing.inclusion(tr("sign every commit")))
    }
    return changes
  }

  var afterwards: String {
    let when =
      profile == nil
      ? tr("For ssh to use the key, have your shell set SSH_AUTH_SOCK to %1.", "$XDG_RUNTIME_DIR/" + agentSocketName)
      : tr("ssh uses the key from your next login on.")
    let lines = [when, tr("Add this line at your servers and your git host:"), try? key?.authorizedKeysLine()]
    return lines.compactMap { $0 }.joined(separator: "\n")
  }

  var undoing: [Change] {
    var changes = profilesWithLine.map { file in
      Change(tr("take Whorl's line out of %1", home.short(file.path))) { try removeLine(from: file) }
    }
    if isUnitEnabled {
      changes.append(
        Change(tr("disable your unit %1", Self.unit)) { try Switch.run(["systemctl", "--user", "disable", Self.unit]) })
    }
    return changes + signing.removal
  }

  private var key: KeyInfo? { try? call.connect().keys().first { $0.name == Self.keyName } }

  private func makeKey() throws {
    let daemon = try call.connect()
    try daemon.run(Request(.openVault), ask: call.askingPassword(to: tr("open your vault")))
    try daemon.run(Request(.createKey(KeyInfo(name: Self.keyName, rule: .userPresence))))
  }

  /// Also true for someone who may sign in some repositories only. Their GPG key would not work with Whorl's settings.
  private var signsAlready: Bool {
    let settings = "^(user.signingkey|commit.gpgsign|gpg.format|includeif.*)$"
    let gpgKeys = (environmentValue("GNUPGHOME") ?? home.path + "/.gnupg") + "/private-keys-v1.d"
    return !signing.isIncluded && (GitInclude.isSet(settings) || Files.hasEntries(gpgKeys))
  }

  private var isUnitEnabled: Bool {
    linkTarget(home.configFolder + "/systemd/user/graphical-session.target.wants/" + Self.unit) != nil
  }

  // MARK: The login shell

  private var profileLine: [UInt8] {
    let script = (sharedFolder + "/ssh-environment.sh").shellWord
    return Array("[ ! -r \(script) ] || . \(script)  # added by whorl setup".utf8)
  }

  /// The file that the user's login shell reads; nil for a shell such as fish. The line goes at its top, since the file
  /// may end by starting a desktop.
  private var profile: EditedFile? {
    switch environmentValue("SHELL")?.lastPathComponent ?? "sh" {
    case "bash":
      let paths = Self.profiles.dropLast().map { home.path + "/" + $0 }
      return EditedFile(path: paths.first(where: Files.exists) ?? home.path + "/.profile")
    case "sh", "dash", "ksh", "mksh": return EditedFile(path: home.path + "/.profile")
    case "zsh" where environmentValue("ZDOTDIR") == nil: return EditedFile(path: home.path + "/.zprofile")
    default: return nil
    }
  }

  private var profilesWithLine: [EditedFile] {
    Self.profiles.map { EditedFile(path: home.path + "/" + $0) }.filter { $0.lines?.contains(profileLine) == true }
  }

  private func removeLine(from file: EditedFile) throws {
    try file.edit { $0.filter { $0 != profileLine } }
    // Remove a file that setup has made. It never makes one of bash's own, which would hide ~/.profile even if empty.
    let isBashs = file.path.lastPathComponent.hasPrefix(".bash")
    if !isBashs, Files.isRegularFile(file.path), file.lines == [[]] { try Files.remove(file.path) }
  }
}
