import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// A choice of profile and features in authselect, from which Fedora and its relatives generate their shared stacks.
struct Authselect {
  static let folder = "/etc/authselect/custom"
  static let whorlProfile = "with-whorl"
  static let draftProfile = whorlProfile + "-draft"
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

  var isWhorls: Bool { profile == "custom/" + Self.whorlProfile }

  /// The same features with the profile that Whorl's was made from. Nil if this is not Whorl's profile.
  var withoutWhorl: Authselect? {
    guard isWhorls, let base = Files.text(Self.baseFile)?.trimmed else { return nil }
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

  /// Throws if selecting another profile would drop somebody's edit, to Whorl's profile or to a generated file.
  func requireNoEdits() throws {
    if let base = withoutWhorl, let file = Self.editedFile {
      throw Failure(
        tr(
          "%1 has been edited. Move that edit to a profile of your own, made from %2, and select it. Then run this command again.",
          file, base.profile))
    }
    // `authselect check` does not look at what the files contain.
    guard let file = try firstFileThatDiffers() else { return }
    throw Failure(
      tr(
        "%1 is not what its authselect profile gives. Move any edit to a profile of your own, and run: sudo authselect apply-changes",
        file))
  }

  /// Throws if this is Whorl's profile, and the one that it was made from is gone.
  func requireBase() throws {
    guard isWhorls, (try? withoutWhorl?.render(["system-auth"])) == nil else { return }
    throw Failure(
      tr("The authselect profile that Whorl's was made from is gone. First choose another: sudo authselect select NAME")
    )
  }

  /// The administrator's own profile, if it has been edited since Whorl's was made from it.
  static var changedBase: String? {
    func modificationTime(_ path: String) -> (Int, Int) {
      var status = stat()
      return stat(path, &status) == 0 ? (status.st_mtim.tv_sec, status.st_mtim.tv_nsec) : (0, 0)
    }
    guard let base = current?.withoutWhorl?.profile, base.hasPrefix("custom/") else { return nil }
    let baseFolder = folder + "/" + base.lastPathComponent
    let names = (try? Files.list(baseFolder)) ?? []
    return names.contains { modificationTime(baseFolder + "/" + $0) > modificationTime(baseFile) } ? base : nil
  }

  static var editedFile: String? {
    let name = ((try? Files.list(pristineFolder)) ?? []).sorted().first { name in
      (try? Files.read(pristineFolder + "/" + name)) != (try? Files.read(pristineFolder.parentFolder + "/" + name))
    }
    return name.map { pristineFolder.parentFolder + "/" + $0 }
  }

  /// Selects the profile, or leaves the generated files as they were. On a full disk authselect writes empty files,
  /// with which nobody can log in, and reports success.
  func select() throws {
    let generated = Self.folder.parentFolder
    let spare = generated + "/.whorl-spare"
    try Files.removeTree(spare)
    defer { try? Files.removeTree(spare) }
    try Files.write(randomBytes(1 << 18), to: spare + "/room")
    // Hard links keep the old files, and putting them back takes no room.
    let names = try Files.list(generated).filter { Files.isRegularFile(generated + "/" + $0) }
    for name in names { try Errno.check { link(generated + "/" + name, spare + "/" + name) } }
    try Files.remove(spare + "/room")
    do {
      try Switch.run(["authselect", "select", profile] + features)
      if let file = try firstFileThatDiffers() {
        throw Failure(tr("authselect could not write %1. The disk may be full.", file))
      }
    } catch {
      for name in names { rename(spare + "/" + name, generated + "/" + name) }
      throw error
    }
  }

  /// The first generated file that does not say what this selection gives. Comments and spacing do not count.
  private func firstFileThatDiffers() throws -> String? {
    func content(_ text: String) -> [[String]] {
      text.lines.map(\.words).filter { $0.first?.hasPrefix("#") == false }
    }
    let names = ["system-auth", "password-auth", "fingerprint-auth", "smartcard-auth", "postlogin", "nsswitch"]
    for (name, file) in zip(names, try render(names)) {
      let path = Self.folder.parentFolder + "/" + (name == "nsswitch" ? "nsswitch.conf" : name)
      if content(Files.text(path) ?? "") != content(String(decoding: file.bytes, as: UTF8.self)) { return path }
    }
    return nil
  }

  static func removeProfile(_ name: String = whorlProfile) throws { try Files.removeTree(folder + "/" + name) }
}
