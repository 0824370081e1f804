import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// What `whorl enable` does to the PAM files of a machine that has pam-auth-update.
struct ProfileSetup: PAMSetup {
  /// The services whose own files name pam_fprintd, so that changing common-auth does not cover them.
  static let fingerServices = ["gdm-fingerprint", "kde-fingerprint"]

  private(set) var plan: [String] = []
  private(set) var warnings: [String] = []
  private var fingerFiles: [PAMFile] = []
  private let guarded = GuardedProfile.enabled
  private let hadFprintd = Profiles.enabled.contains("fprintd")

  init(after earlier: Changes?) {
    plan.append(
      hadFprintd || !guarded.isEmpty
        ? tr("in common-auth, put pam_whorl.so in place of pam_fprintd.so")
        : tr("in common-auth, put pam_whorl.so before the password"))
    plan += guarded.map { tr("keep the other rules of the profile %1, in %2", $0.name, $0.copyPath) }
    for service in Self.fingerServices { addFingerFile(of: service) }
    for copy in VendorCopy.outdated {
      guard earlier?.isOwn(copy.path) == true, let fresh = copy.freshFile else {
        warnings.append(copy.editedWarning)
        continue
      }
      plan.append(tr("bring %1 into step with %2", copy.path, copy.vendorPath))
      fingerFiles.append(fresh)
    }
    let problems = PAMFolders.system.services.compactMap { PAMStack(of: $0).problem?.text }
    warnings += Set(problems).sorted().map { tr("A PAM stack cannot be evaluated, and gets no finger (%1).", $0) }
  }

  private mutating func addFingerFile(of service: String) {
    let stack = PAMStack(of: service)
    guard stack.problem == nil, let file = try? PAMFolders.system.file(of: service) else { return }
    let edited = file.replacingFprintd(at: "/etc/pam.d/" + service)
    guard edited.bytes != file.bytes else { return }
    plan.append(tr("in %1, put pam_whorl.so in place of pam_fprintd.so", edited.path))
    fingerFiles.append(edited)
  }

  private var arguments: [String] {
    let copies = guarded.map(\.copyName) + GuardedProfile.copied.map(\.copyName).filter(Profiles.enabled.contains)
    let replaced = guarded.map(\.name) + (copies.isEmpty ? [] : ["whorl"])
    return ["--enable"] + (copies.isEmpty ? ["whorl"] : copies) + (replaced.isEmpty ? [] : ["--disable"] + replaced)
      + (hadFprintd ? ["--remove", "fprintd"] : [])
  }

  func check() throws {
    if let problem = PAMStack(of: "common-auth").problem {
      throw Failure(tr("common-auth cannot be evaluated (%1), so it has been left alone.", problem.text))
    }
    let shared = try Profiles.rehearse(arguments, adding: guarded.map { ($0.copyPath, $0.copy) })
    guard shared.rules.contains(where: \.isWhorl) else {
      let reason = tr("pam-auth-update left common-auth alone, because it has been edited by hand.")
      throw Failure(([reason] + Advice(for: .system).steps).joined(separator: "\n"))
    }
    // Leave refreshed copies of vendors' files out of the check: a vendor's later change to its stack is its
    // own decision.
    let renamed = fingerFiles.filter { file in !VendorCopy.outdated.contains { $0.path == file.path } }
    if let service = PAMFolders.system.firstServiceHarmed(byEnabling: .system.replacing([shared] + renamed)) {
      throw Failure(
        tr(
          "With pam_whorl.so in common-auth, the PAM service %1 would refuse the right password or ask for less. Look in %2 for a jump over an include.",
          service, PAMStack(of: service).files.first?.path ?? service))
    }
  }

  func apply(recordingIn changes: inout Changes, wasEnabled: Bool) throws {
    changes["fprintd-profile"] = changes["fprintd-profile"] || hadFprintd
    let fingerPaths = fingerFiles.map(\.path)
    // Record the result only for files that nobody else has edited since an earlier enable, so that `whorl disable`
    // does not restore the originals over those edits.
    let tracked = Profiles.managedFiles.filter { !wasEnabled || changes.canRestore($0) } + fingerPaths
    try changes.remember(Profiles.managedFiles + fingerPaths)
    for profile in guarded { try Changes.write(profile.copy, to: profile.copyPath) }
    try Profiles.update(arguments)
    for file in fingerFiles { try Changes.write(file.bytes, to: file.path) }
    try changes.noteResult(tracked)
  }
}

extension PAMFile {
  /// Returns this file with pam_whorl.so in place of pam_fprintd.so, to be written at `path`.
  package func replacingFprintd(at path: String) -> PAMFile {
    let edits = rules.filter { $0.kind == .auth && $0.isFprintd }.map { PAMEdit.rename($0, module: "pam_whorl.so") }
    return PAMFile(applying(edits).bytes, at: path)
  }
}
