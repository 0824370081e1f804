import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// What `whorl disable` does to the PAM files. All of it is checked before the first file changes.
struct PAMTeardown {
  private(set) var plan: [String] = []
  private(set) var warnings: [String] = []

  private let changes: Changes
  private let before = PAMFolders.system.services.map { PAMStack(of: $0) }
  private let copies = GuardedProfile.copied
  /// The arguments for pam-auth-update, and the common-auth that it will then write. Nil if the tool is not to be run.
  private var update: (arguments: [String], result: PAMFile)?

  /// Plans the teardown. Throws an error that names the file if the module cannot be taken out safely.
  init(undoing changes: Changes) throws {
    self.changes = changes
    let profiles = ["whorl"] + copies.map(\.copyName)
    let replaced = (copies.map(\.name) + (changes["fprintd-profile"] ? ["fprintd"] : [])).filter(Profiles.exists)
    let isInSharedStack = Profiles.areUsed && PAMStack(of: "common-auth").contains("pam_whorl.so")

    // Try first with the profiles that Whorl replaced enabled again, and then without them. pam_fprintd stays out if it
    // would let a finger alone into a stack that has required the password too.
    let attempts = isInSharedStack ? (replaced.isEmpty ? [[]] : [replaced, []]) : []
    var removal: Removal?
    for restored in attempts where removal == nil {
      let arguments = ["--remove"] + profiles + (restored.isEmpty ? [] : ["--enable"] + restored)
      let result = try Profiles.rehearse(arguments)
      removal = try? planRemoval(in: .system.replacing([result]))
      update = removal.map { _ in (arguments, result) }
    }
    let checked = try removal ?? planRemoval(in: .system)

    let paths = before.flatMap(\.rules).filter(\.isWhorl).map(\.path).filter { path in
      path == Profiles.sharedStack || checked.files.contains { Files.realPath($0.path) == Files.realPath(path) }
    }
    plan = Set(paths + checked.files.map(\.path)).sorted().map { tr("take pam_whorl.so out of %1", $0) }
    warnings = checked.warnings
    if update?.arguments.contains("--enable") == true {
      plan.append(tr("put pam_fprintd.so back in common-auth"))
    } else if update != nil, !replaced.isEmpty {
      warnings.append(
        tr("pam_fprintd.so stays out of common-auth, since a finger alone would then open more than now."))
    }
  }

  private func planRemoval(in folders: PAMFolders) throws -> Removal {
    let hasFprintdModule = Profiles.exists("fprintd")
    return try Removal(from: before, in: folders) { file in
      hasFprintdModule && ProfileSetup.fingerServices.contains(file.path.lastPathComponent)
    }
  }

  func apply() throws {
    let isUntouched = Profiles.managedFiles.allSatisfy(changes.canRestore)
    if let update { try Profiles.update(update.arguments) }
    if isUntouched, recordSaysSameAsSharedStack { for file in Profiles.managedFiles { try changes.restore(file) } }
    for profile in copies { try Files.remove(profile.copyPath) }
    for file in ProfileSetup.fingerServices.map({ "/etc/pam.d/" + $0 }) where changes.canRestore(file) {
      try changes.restore(file)
    }
    for file in try planRemoval(in: .system).files { try Changes.write(file.bytes, to: file.path) }
  }

  /// True if the recorded original of common-auth has the same rules as the version that has been checked. Only then
  /// may the recorded bytes be restored. pam_fprintd's options may differ: no check depends on them, and
  /// pam-auth-update forgets those that the user had chosen.
  private var recordSaysSameAsSharedStack: Bool {
    guard let recorded = changes.original(of: Profiles.sharedStack),
      let checked = try? update?.result ?? PAMFolders.system.file(at: Profiles.sharedStack)
    else { return false }
    func words(of rule: PAMRule) -> [String] { rule.isFprintd ? Array(rule.spelling.prefix(3)) : rule.spelling }
    return PAMFile(recorded, at: Profiles.sharedStack).rules.map(words) == checked.rules.map(words)
  }
}
