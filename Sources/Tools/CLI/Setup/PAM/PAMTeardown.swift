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

  /// The authselect profile to go back to.
  private var selection: Authselect?
  /// The files that `DirectSetup` has edited, and that get their earlier bytes back.
  private var restored: [String] = []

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
    for revived in attempts where removal == nil {
      let arguments = ["--remove"] + profiles + (revived.isEmpty ? [] : ["--enable"] + revived)
      let result = try Profiles.rehearse(arguments)
      removal = try? planRemoval(in: .system.replacing([result]))
      update = removal.map { _ in (arguments, result) }
    }
    let current = Authselect.current
    try current?.requireBase()
    if let current, let base = current.withoutWhorl {
      try current.requireNoEdits()
      (selection, removal) = try planRemoval(goingBackTo: base)
    } else if removal == nil {
      let untouched = changes.editedFiles.filter(changes.canRestore)
      removal = try? planRemoval(in: .system.replacing(untouched.map(original)))
      if removal != nil { restored = untouched }
    }
    let checked = try removal ?? planRemoval(in: .system)

    let paths = before.flatMap(\.rules).filter(\.isWhorl).map(\.path).filter { path in
      path == Profiles.sharedStack || checked.files.contains { Files.realPath($0.path) == Files.realPath(path) }
    }
    plan = Set(paths + restored + checked.files.map(\.path)).sorted().map { tr("take pam_whorl.so out of %1", $0) }
    if let selection { plan.append(tr("select the authselect profile %1 again", selection.profile)) }
    warnings = checked.warnings + changes.editedFiles.filter { !restored.contains($0) }.flatMap(lostFprintdRules)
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

  /// pam_fprintd stays out if it would let a finger alone into a stack that has required the password too.
  private func planRemoval(goingBackTo base: Authselect) throws -> (Authselect, Removal) {
    func plan(_ selection: Authselect) throws -> (Authselect, Removal) {
      let files = try selection.render(["system-auth", "password-auth", "fingerprint-auth", "postlogin"])
      return (selection, try planRemoval(in: .system.replacing(files)))
    }
    let withoutFinger = Authselect(profile: base.profile, features: base.features.filter { $0 != "with-fingerprint" })
    do {
      return try (try? plan(base)) ?? plan(withoutFinger)
    } catch {
      guard let changed = Authselect.changedBase else { throw error }
      throw Failure(
        tr("The authselect profile %1 has changed since Whorl copied it. First run: sudo whorl enable", changed))
    }
  }

  /// Warns of the rules for pam_fprintd that Whorl replaced in a file which cannot get its earlier bytes back.
  private func lostFprintdRules(in path: String) -> [String] {
    let isStillWhorls = (try? PAMFolders.system.file(at: path))?.rules.contains(where: \.isWhorl) == true
    let rules = original(of: path).rules.filter(\.isFprintd)
    guard isStillWhorls, !rules.isEmpty else { return [] }
    return [tr("%1 has been edited since Whorl was switched on. To use fprintd there again, put back:", path)]
      + rules.map { "  " + $0.spelling.joined(separator: " ").printable() }
  }

  /// The file as libpam will find it once Whorl's edit has been undone. Where Whorl made a copy, that is the vendor's.
  private func original(of path: String) -> PAMFile {
    let vendors = ["/usr/lib/pam.d/", "/usr/etc/pam.d/"].compactMap { try? Files.read($0 + path.lastPathComponent) }
    return PAMFile(changes.original(of: path) ?? vendors.first ?? [], at: path)
  }

  func apply() throws {
    try selection?.select()
    if Authselect.current?.isWhorls == false, Authselect.editedFile == nil { try Authselect.removeProfile() }
    try Authselect.removeProfile(Authselect.draftProfile)
    for file in restored where changes.canRestore(file) { try changes.restore(file) }
    let isUntouched = Profiles.managedFiles.allSatisfy(changes.canRestore)
    if let update { try Profiles.update(update.arguments) }
    if isUntouched, recordSaysSameAsSharedStack { for file in Profiles.managedFiles { try changes.restore(file) } }
    for profile in copies { try Files.remove(profile.copyPath) }
    for file in ProfileSetup.fingerServices.map({ "/etc/pam.d/" + $0 })
    where changes.canRestore(file) && !changes.editedFiles.contains(file) {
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
