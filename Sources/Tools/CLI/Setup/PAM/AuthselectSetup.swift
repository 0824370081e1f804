import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// What `whorl enable` does where authselect generates the stacks. It selects a copy of the present profile, with
/// Whorl's rules added and the same features.
struct AuthselectSetup: PAMSetup {
  private static let draft = Authselect.draftProfile
  private static let whorlRule = "auth        [success=done conv_err=die default=ignore]   pam_whorl.so"
  private static let twoFactors = "with-pam-u2f-2fa"

  /// What takes the place of the feature `with-fingerprint`. Removing fprintd-pam switches that feature off, so its state
  /// must not matter, though it has to stay known. The stack for a finger alone is off where a security key is required.
  private static let fingerCondition = "(not \"\(twoFactors)\" and (\"with-fingerprint\" or not \"with-fingerprint\"))"

  private static let never = "(\"with-fingerprint\" and not \"with-fingerprint\")"

  private let base: Authselect

  init(replacing selection: Authselect) { base = selection.withoutWhorl ?? selection }

  var plan: [String] {
    [tr("select a copy of the authselect profile %1, with pam_whorl.so in place of pam_fprintd.so", base.profile)]
  }

  var warnings: [String] {
    guard base.features.contains(Self.twoFactors) else { return [] }
    return [tr("A security key is required, so GDM and the lock screens, which would take a finger alone, get none.")]
  }

  func check() throws {
    try Authselect.current?.requireBase()
    try Authselect.current?.requireNoEdits()
    guard Subprocess.run(["authselect", "check"]).status == 0 else {
      throw Failure(
        tr("authselect's files have been edited by hand, so they have been left alone. See: authselect check"))
    }
    defer { try? Authselect.removeProfile(Self.draft) }
    try makeProfile(Self.draft)
    let files = try Authselect(profile: "custom/" + Self.draft, features: base.features).render([
      "system-auth", "password-auth",
    ])
    let before = PAMFolders.system.replacing(try base.render(["system-auth", "password-auth"]))
    if let service = before.firstServiceHarmed(byEnabling: before.replacing(files)) {
      throw Failure(
        tr(
          "With pam_whorl.so in the profile %1, the PAM service %2 would refuse the right password or ask for less.",
          base.profile, service))
    }
  }

  func apply(recordingIn changes: inout Changes, wasEnabled: Bool) throws {
    try makeProfile(Self.draft)
    let target = Authselect.folder + "/" + Authselect.whorlProfile
    // An edited profile that is no longer selected is kept under another name.
    if Authselect.editedFile != nil { try Files.copyTree(target, to: target + "-edited") }
    // Replace the files one by one, so that a profile which is in use is never missing.
    for name in try Files.list(Authselect.folder + "/" + Self.draft) {
      guard let bytes = try Files.read("\(Authselect.folder)/\(Self.draft)/\(name)") else { continue }
      for folder in [target, Authselect.pristineFolder] { try Changes.write(bytes, to: folder + "/" + name) }
    }
    try Authselect.removeProfile(Self.draft)
    try Changes.write(Array((base.profile + "\n").utf8), to: Authselect.baseFile)
    try Authselect(profile: "custom/" + Authselect.whorlProfile, features: base.features).select()
  }

  private func makeProfile(_ name: String) throws {
    try Authselect.removeProfile(name)
    try Switch.run(["authselect", "create-profile", name, "--base-on", base.profile])
    func edit(_ file: String, with change: ([String]) -> [String]) throws {
      let path = "\(Authselect.folder)/\(name)/\(file)"
      guard let lines = Files.text(path)?.lines, !lines.contains(where: { $0.words.contains("pam_whorl.so") }) else {
        return
      }
      try Changes.write(Array((change(lines) + [""]).joined(separator: "\n").utf8), to: path)
    }
    for file in ["system-auth", "password-auth"] { try edit(file, with: Self.addingWhorl) }
    try edit("postlogin", with: Self.addingPasswordRule)

    // The stack for a finger alone stays off if the profile requires a further factor of its own beside the password.
    let features = base.features.filter { $0 != Self.twoFactors }
    let folders = PAMFolders.system.replacing(
      try Authselect(profile: "custom/" + name, features: features).render(["password-auth"]))
    let fingerIsEnough = FingerPlacement(in: PAMStack(of: "password-auth", in: folders)).mayOpenByFingerAlone
    for file in ["fingerprint-auth", "dconf-db"] {
      try edit(file) { Self.takingFinger($0, if: fingerIsEnough ? Self.fingerCondition : Self.never) }
    }
  }

  // MARK: Editing the templates

  /// The rule goes below every rule that a match must not skip, under any of the profile's features: pam_faillock's
  /// check, and a required smart card or security key. That is above the rules that choose a password module.
  private static func addingWhorl(to lines: [String]) -> [String] {
    func module(_ line: String) -> String? { line.hasPrefix("auth") ? line.words.first { $0.hasSuffix(".so") } : nil }
    var lines = lines.filter { !(module($0) == "pam_fprintd.so" && $0.words.contains("sufficient")) }
    let choosers = ["pam_usertype.so", "pam_localuser.so", "pam_unix.so"]
    if let place = lines.firstIndex(where: { module($0).map(choosers.contains) == true }) {
      lines.insert(whorlRule, at: place)
    }
    return lines
  }

  /// passwd runs postlogin after the new password has been set.
  private static func addingPasswordRule(to lines: [String]) -> [String] {
    lines + ["password    optional    pam_whorl.so"]
  }

  private static func takingFinger(_ lines: [String], if condition: String) -> [String] {
    lines.map {
      $0.substituting("\"with-fingerprint\"", with: condition).substituting(
        "pam_fprintd.so", with: "pam_whorl.so")
    }
  }
}

extension String {
  fileprivate func substituting(_ old: String, with new: String) -> String {
    var result = ""
    var rest = self[...]
    while let first = rest.first {
      let isMatch = rest.hasPrefix(old)
      result += isMatch ? new : String(first)
      rest = rest.dropFirst(isMatch ? old.count : 1)
    }
    return result
  }
}
