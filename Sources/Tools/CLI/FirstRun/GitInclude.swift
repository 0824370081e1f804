import WhorlSystem
import WhorlWire

/// One of the package's files of git settings, which the user's own configuration can include. git passes over an
/// included file that is missing, so removing Whorl takes the settings away too.
struct GitInclude {
  private let path: String

  init(_ name: String) { path = sharedFolder + "/" + name }

  static var hasGit: Bool { Subprocess.find("git") != nil }

  /// Whether the user or the system has this setting, outside any repository.
  static func isSet(_ name: String) -> Bool { Subprocess.run(["git", "-C", "/", "config", "--get", name]).status == 0 }

  var isIncluded: Bool {
    Subprocess.run(["git", "config", "--global", "--get-all", "include.path"]).output.lines.contains(path)
  }

  func inclusion(_ effect: String) -> Change {
    Change(tr("have git %1, by including %2", effect, path)) {
      try Switch.run(["git", "config", "--global", "--add", "include.path", path])
    }
  }

  var removal: [Change] {
    guard isIncluded else { return [] }
    return [
      Change(tr("have git no longer include %1", path)) {
        try Switch.run(["git", "config", "--global", "--fixed-value", "--unset-all", "include.path", path])
      }
    ]
  }
}
