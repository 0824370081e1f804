import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Whorl's copy of a fingerprint PAM service that its vendor keeps in /usr/lib/pam.d, as KDE does. `whorl enable` has
/// to put the edited copy in /etc/pam.d, where it hides the vendor's later changes.
struct VendorCopy {
  let path: String
  let vendorPath: String

  /// The copies that are out of date, because the vendor has changed the original's rules since they were written.
  static var outdated: [VendorCopy] {
    ProfileSetup.fingerServices.map { VendorCopy(path: "/etc/pam.d/" + $0, vendorPath: "/usr/lib/pam.d/" + $0) }
      .filter(\.isOutdated)
  }

  /// The copy that `whorl enable` would make of the vendor's present file.
  var freshFile: PAMFile? {
    guard let original = try? PAMFolders.system.file(at: vendorPath), original.problem == nil else { return nil }
    return original.replacingFprintd(at: path)
  }

  var editedWarning: String { tr("%1 has been edited by hand. Bring it into step with %2 yourself.", path, vendorPath) }

  private var isOutdated: Bool {
    var copy = stat()
    var original = stat()
    guard let file = try? PAMFolders.system.file(at: path), let freshFile, stat(path, &copy) == 0,
      stat(vendorPath, &original) == 0,
      file.rules.contains(where: \.isWhorl)
    else { return false }
    // Use the original's ctime to detect an upgrade, since a package sets a file's mtime to the time of its build.
    let isOlder = (copy.st_mtim.tv_sec, copy.st_mtim.tv_nsec) <= (original.st_ctim.tv_sec, original.st_ctim.tv_nsec)
    return isOlder && file.rules.map(\.spelling) != freshFile.rules.map(\.spelling)
  }
}
