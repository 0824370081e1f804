import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// A choice of profile and features in authselect, from which Fedora and its relatives generate their shared stacks.
struct Authselect {
  static let folder = "/etc/authselect/custom"
  static let whorlProfile = "with-whorl"
  /// The file in Whorl's profile that names the profile which it was made from.
  static let baseFile = "\(folder)/\(whorlProfile)/based-on"

  /// A copy of Whorl's profile as it was made, which tells whether somebody has edited it since.
  static let pristineFolder = "\(folder)/\(whorlProfile)/pristine"

  var profile: String
  var features: [String]

  /// Nil unless authselect manages this machine's stacks.
  static var current: Authselect? {
    guard Files.realPath("/etc/pam.d/system-auth").hasPrefix("/etc/authselect/") else { return nil }
    let (status, output) = Subprocess.run(["authselect", "current", "--raw"])
    guard status == 0, let profile = output.words.first else { return nil }
    return Authselect(profile: profile, features: Array(output.words.dropFirst()))
  }

  /// The same features with the profile that Whorl's was made from. Nil if this is not Whorl's profile.
  var withoutWhorl: Authselect? {
    guard profile == "custom/" + Self.whorlProfile, let base = Files.text(Self.baseFile)?.trimmed else { return nil }
    return Authselect(profile: base, features: features)
  }

  /// The files that authselect would write to /etc/pam.d.
  func render(_ names: [String]) throws -> [PAMFile] {
    try names.map { name in
      let output = try Switch.run(["authselect", "test", profile] + features + ["--" + name])
      let afterHeading = output.lines.dropFirst().filter { !$0.hasPrefix("- ") }
      return PAMFile(Array((afterHeading + [""]).joined(separator: "\n").utf8), at: "/etc/pam.d/" + name)
    }
  }

  /// Throws if Whorl's profile has been edited, since making it anew or leaving it would drop those edits.
  func requireUneditedProfile() throws {
    guard let base = withoutWhorl, let file = Self.editedFile else { return }
    throw Failure(
      tr(
        "%1 has been edited. Move that edit to a profile of your own, made from %2, and select it. Then run this command again.",
        file, base.profile))
  }

  static var editedFile: String? {
    let name = ((try? Files.list(pristineFolder)) ?? []).sorted().first { name in
      (try? Files.read(pristineFolder + "/" + name)) != (try? Files.read(pristineFolder.parentFolder + "/" + name))
    }
    return name.map { pristineFolder.parentFolder + "/" + $0 }
  }

  func select() throws { try Switch.run(["authselect", "select", profile] + features) }

  static func removeProfile(_ name: String = whorlProfile) throws { try Files.removeTree(folder + "/" + name) }
}
