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
  /// For pam-auth-update, with the common-auth that it makes of them. Nil if the tool is not to be run.
  private var update: (arguments: [String], result: PAMFile)?

  /// Throws, and names the file, if the module cannot be taken out safely.
  init(undoing changes: Changes) throws {
    self.changes = changes
    let profiles = ["whorl"] + copies.map(\.copyName)
    let replaced = (copies.map(\.name) + (changes["fprintd-profile"] ? ["fprintd"] : [])).filter(Profiles.exists)
    let isInSharedStack = Profiles.areUsed && PAMStack(of: "common-auth").contains("pam_whorl.so")

    // pam_fprintd stays out if it would let a finger alone into a stack that has required the password too.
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

  /// The recorded bytes come back only if they hold the rules that have been checked. pam_fprintd's options may differ:
  /// they bear on no check, and pam-auth-update forgets those that the user had chosen.
  private var recordSaysSameAsSharedStack: Bool {
    guard let recorded = changes.original(of: Profiles.sharedStack),
      let checked = try? update?.result ?? PAMFolders.system.file(at: Profiles.sharedStack)
    else { return false }
    func words(of rule: PAMRule) -> [String] { rule.isFprintd ? Array(rule.spelling.prefix(3)) : rule.spelling }
    return PAMFile(recorded, at: Profiles.sharedStack).rules.map(words) == checked.rules.map(words)
  }
}
