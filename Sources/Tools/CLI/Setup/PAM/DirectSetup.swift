import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// What `whorl enable` does where no tool takes new modules, as on Arch and openSUSE. It edits the files itself.
struct DirectSetup: PAMSetup {
  /// Runs `whorl enable` again after openSUSE's pam-config has written its files anew.
  static let watchUnit = "whorl-pam-config.path"

  private(set) var warnings: [String] = []
  private(set) var manualSteps: [String]
  private var files: [PAMFile]
  /// What /etc/pam.d held before the edits were planned.
  private let planned = snapshot()

  init(after earlier: Changes?) {
    var fresh: [PAMFile] = []
    for copy in VendorCopy.outdated {
      if earlier?.isOwn(copy.path) == true, let file = copy.freshFile {
        fresh.append(file)
      } else {
        warnings.append(copy.editedWarning)
      }
    }
    let advice = Advice(for: .system.replacing(fresh), onlyFor: Self.isWorthEditing)
    files = fresh.filter { file in !advice.files.contains { $0.path == file.path } } + advice.files
    manualSteps = advice.problems
    addPasswordRule()
    for path in files.map({ $0.path + ".pacnew" }) where Files.exists(path) {
      warnings.append(tr("%1 is waiting to be merged. Afterwards, run this command again.", path))
    }
  }

  var plan: [String] {
    files.map { tr("put pam_whorl.so into %1", Self.destination(of: $0)) }
      + (usesPAMConfig ? [tr("do that again whenever pam-config has run")] : [])
  }

  /// `Advice` has tried each edit against every service.
  func check() {}

  func apply(recordingIn changes: inout Changes, wasEnabled: Bool) throws {
    guard Self.snapshot() == planned else {
      throw Failure(tr("The PAM files have changed meanwhile. Run this command again."))
    }
    for file in files {
      let path = Self.destination(of: file)
      // A file that has lost Whorl's rules has been replaced since, and is now the one to go back to.
      let present = try PAMFolders.system.file(at: path)
      if present?.rules.contains(where: \.isWhorl) != true { changes.forget(path) }
      let isTracked = changes.original(of: path) == nil || changes.canRestore(path)
      changes["edited:" + path] = true
      try changes.remember([path])
      try Changes.write(file.bytes, to: path)
      if isTracked { try changes.noteResult([path]) }
    }
    if usesPAMConfig { try Switch.run(["systemctl", "enable"] + Switch.now + [Self.watchUnit]) }
  }

  private static func snapshot() -> [[UInt8]?] {
    PAMFolders.system.services.map { try? Files.read("/etc/pam.d/" + $0) }
  }

  private var usesPAMConfig: Bool { Files.realPath(Profiles.sharedStack).hasSuffix("-pc") }

  /// A vendor's file under /usr is hidden by a copy in /etc.
  private static func destination(of file: PAMFile) -> String { "/etc/pam.d/" + file.path.lastPathComponent }

  /// The files of programs that get no finger, such as chsh, are left alone.
  private static func isWorthEditing(_ file: PAMFile) -> Bool {
    let name = file.path.lastPathComponent
    return ["system-auth", "password-auth", "common-auth"].contains(name) || HostKind.automaticMode(for: name) != .off
      || file.rules.contains(where: \.isFprintd)
  }

  /// Lets passwd carry the vault over to the new password. The rule goes at the end of the file that sets the password.
  private mutating func addPasswordRule() {
    let stack = PAMStack(.password, of: "passwd", in: .system.replacing(files))
    guard stack.problem == nil, !stack.contains("pam_whorl.so"),
      let setter = stack.rules.last(where: { $0.module == "pam_unix.so" })
    else { return }
    let line = "password optional pam_whorl.so"
    guard setter.control[.success] != .done, let file = stack.files.first(where: { $0.path == setter.path }),
      let last = file.rules.last(where: { $0.kind == .password })
    else {
      manualSteps += [
        tr("For the vault to follow a change of password, passwd's stack has to reach this line:"), "  " + line,
      ]
      return
    }
    files = files.filter { $0.path != file.path } + [file.applying([.append(line: line, below: last)])]
  }
}
