import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// pam-auth-update's profiles, from which Debian and its relatives generate common-auth.
enum Profiles {
  static let tool = "/usr/sbin/pam-auth-update"
  static let folder = "/usr/share/pam-configs"
  static let sharedStack = "/etc/pam.d/common-auth"
  private static let parts = ["auth", "account", "password", "session", "session-noninteractive"]
  /// Every file that pam-auth-update writes.
  static let managedFiles = parts.map { "/etc/pam.d/common-" + $0 } + (parts + ["seen"]).map { "/var/lib/pam/" + $0 }

  static var areUsed: Bool { Files.exists(tool) }

  static var enabled: [String] {
    (Files.text("/var/lib/pam/auth")?.lines ?? []).filter { $0.hasPrefix("Module: ") }.compactMap(\.words.last)
  }

  static func exists(_ name: String) -> Bool { Files.exists(folder + "/" + name) }

  /// Runs pam-auth-update on a copy of its files, and returns the common-auth that it would write. `added` are profiles
  /// that are not installed yet, by their paths.
  static func rehearse(_ arguments: [String], adding added: [(path: String, bytes: [UInt8])] = []) throws -> PAMFile {
    let root = try Files.makeTemporaryFolder()
    defer { try? Files.removeTree(root) }
    for path in managedFiles + [folder] { try Files.copyTree(path, to: root + path, synced: false) }
    for (path, bytes) in added { try Files.write(bytes, to: root + path, synced: false) }
    // pam-auth-update also records the choice of profiles in debconf's database, so give the rehearsal a temporary one.
    let database = "DEBCONF_DB_REPLACE=File{filename:\(root)/debconf}"
    try Switch.run([database, tool, "--root", root, "--package"] + arguments)
    return PAMFile(try Files.read(root + sharedStack) ?? [], at: sharedStack)
  }

  static func update(_ arguments: [String]) throws { try Switch.run([tool, "--package"] + arguments) }
}

/// A profile other than fprintd's that runs pam_fprintd, such as Linux Mint's, which puts a guard above it. Whorl takes
/// its place with a copy that keeps the guard.
struct GuardedProfile {
  private static let prefix = "whorl-"
  private static let whorlLine = "\t[success=end conv_err=die default=ignore]\tpam_whorl.so"
  private static let passwordRules = ["Password-Type: Additional", "Password:", "\toptional\tpam_whorl.so"]

  /// The name of the original profile.
  let name: String
  var copyName: String { Self.prefix + name }
  var copyPath: String { Profiles.folder + "/" + copyName }

  static var enabled: [GuardedProfile] {
    Profiles.enabled.filter { $0 != "fprintd" }.map(GuardedProfile.init).filter {
      $0.lines.contains(where: isFprintdLine)
    }
  }

  /// The profiles that `whorl enable` has copied.
  static var copied: [GuardedProfile] {
    ((try? Files.list(Profiles.folder)) ?? []).filter { $0.hasPrefix(prefix) }
      .map { GuardedProfile(name: String($0.dropFirst(prefix.count))) }
  }

  var copy: [UInt8] {
    let conflicts = lines.filter { $0.hasPrefix("Conflicts:") }.map { $0.dropFirst("Conflicts:".count).trimmed }
    let header = [
      "Name: Whorl: a finger or the password, under the rules of " + name, "Default: no",
      "Conflicts: " + ([name, "fprintd", "whorl"] + conflicts).joined(separator: ", "),
    ]
    let body = lines.filter { line in !["Name:", "Default:", "Conflicts:"].contains(where: line.hasPrefix) }
    let rules = body.filter { !$0.trimmed.isEmpty }.map { Self.isFprintdLine($0) ? Self.whorlLine : $0 }
    let hasPasswordRules = lines.contains { $0.hasPrefix("Password") }
    return Array((header + rules + (hasPasswordRules ? [] : Self.passwordRules) + [""]).joined(separator: "\n").utf8)
  }

  private var lines: [String] { Files.text(Profiles.folder + "/" + name)?.lines ?? [] }

  /// True for a line in which pam_fprintd's finger stands in for the password. A line that requires the finger does not
  /// count, so its profile is left as it is.
  private static func isFprintdLine(_ line: String) -> Bool {
    let words = line.prefix { $0 != "#" }.words
    return words.first == "[success=end" && words.contains { $0.lastPathComponent == "pam_fprintd.so" }
  }
}
