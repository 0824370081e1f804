import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Makes a key, has ssh find whorl-agent, and has git sign with the key.
struct SSHKeyOffer: Offer {
  /// git-signing.conf names this key too.
  private static let keyName = "ssh"
  private static let unit = "whorl-ssh-environment.service"
  private static let profiles = [".bash_profile", ".bash_login", ".profile", ".zprofile"]

  let home: Home
  let call: Invocation
  private let signing = GitInclude("git-signing.conf")

  init(home: Home, call: Invocation) {
    self.home = home
    self.call = call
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
    if profilesWithLine.isEmpty {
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
    let line = try? key?.authorizedKeysLine()
    return [tr("ssh uses the key from your next login on. Add this line at your servers and your git host:"), line]
      .compactMap { $0 }.joined(separator: "\n")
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

  private var signsAlready: Bool {
    !signing.isIncluded && ["user.signingkey", "commit.gpgsign", "gpg.format"].contains(where: GitInclude.isSet)
  }

  private var isUnitEnabled: Bool {
    linkTarget(home.configFolder + "/systemd/user/graphical-session.target.wants/" + Self.unit) != nil
  }

  // MARK: The login shell

  private var profileLine: [UInt8] {
    let script = (sharedFolder + "/ssh-environment.sh").shellWord
    return Array("[ ! -r \(script) ] || . \(script)  # added by whorl setup".utf8)
  }

  /// The file that the user's login shell reads. The line goes at its top, since the file may end by starting a desktop.
  private var profile: EditedFile {
    let isZsh = environmentValue("SHELL")?.lastPathComponent == "zsh"
    let name = isZsh ? ".zprofile" : Self.profiles.dropLast().first { Files.exists(home.path + "/" + $0) } ?? ".profile"
    return EditedFile(path: home.path + "/" + name)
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
