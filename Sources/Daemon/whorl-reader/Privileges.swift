import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Gives up root, in a process that whorld has started by itself. Under systemd, the unit starts it without root.
enum Privileges {
  /// udev lets this user's group open the fingerprint readers.
  private static let userName = "whorl-reader"
  /// The variables that name the sockets of libfprint's virtual readers.
  private static let virtualSocketVariables = [
    "FP_VIRTUAL_DEVICE", "FP_VIRTUAL_DEVICE_STORAGE", "FP_VIRTUAL_DEVICE_STORAGE_NO_LIST", "FP_VIRTUAL_IMAGE",
  ]

  struct Failure: Error { let message: String }

  /// Virtual readers are for tests, and whoever runs those picks the places of their sockets. So with virtual readers
  /// the process stays root unless all those folders are open to everybody, as /tmp is.
  static func dropRoot(withVirtualReaders: Bool) throws(Failure) {
    whorl_forbid_new_privileges()
    guard geteuid() == 0 else { return }
    guard withVirtualReaders else { return try becomeUser() }
    let folders = virtualSocketVariables.compactMap(environmentValue).map(\.parentFolder)
    if !folders.isEmpty, folders.allSatisfy(isOpenToEverybody) { try? becomeUser() }
  }

  private static func becomeUser() throws(Failure) {
    guard let user = getpwnam(userName)?.pointee, user.pw_uid != 0 else {
      throw Failure(message: tr("The user %1 does not exist. To create it, install Whorl again.", userName))
    }
    guard whorl_become(user.pw_uid, user.pw_gid) == 0 else {
      throw Failure(message: tr("Cannot become the user %1: %2.", userName, Errno.last.text))
    }
  }

  private static func isOpenToEverybody(_ folder: String) -> Bool {
    var status = stat()
    return stat(folder, &status) == 0 && status.st_mode & 0o003 == 0o003
  }
}
