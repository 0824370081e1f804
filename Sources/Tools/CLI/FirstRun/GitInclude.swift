import WhorlSystem
import WhorlWire

/// One of the package's files of git settings, which the user's own configuration can include. git passes over an
/// included file that is missing, so removing Whorl takes the settings away too.
struct GitInclude {
  private let path: String
  /// The file that `git config --global` writes to.
  private let config: EditedFile

  init(_ name: String, in home: Home) {
    path = sharedFolder + "/" + name
    let places = [home.path + "/.gitconfig", home.configFolder + "/git/config"]
    config = EditedFile(path: environmentValue("GIT_CONFIG_GLOBAL") ?? places.first(where: Files.exists) ?? places[0])
  }

  static var hasGit: Bool { Subprocess.find("git") != nil }

  /// Whether the user or the system has a setting whose name matches, outside any repository.
  static func isSet(_ pattern: String) -> Bool {
    Subprocess.run(["git", "-C", "/", "config", "--get-regexp", pattern]).status == 0
  }

  var isIncluded: Bool {
    Subprocess.run(["git", "config", "--global", "--get-all", "include.path"]).output.lines.contains(path)
  }

  func inclusion(_ effect: String) -> Change {
    Change(tr("have git %1, by including %2", effect, path)) {
      // Put it at the top, so that whatever the user sets, now or later, outranks it.
      try config.edit { ["[include]", "\tpath = " + path].map { Array($0.utf8) } + $0 }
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
