import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// An encrypted home folder, which a PAM module opens with the password. This helper checks it because whorld cannot
/// see /home.
struct EncryptedHome {
  private let user: String
  private let path: String?
  private let usesFscrypt: Bool

  init(of user: String, in folders: PAMFolders) {
    self.user = user
    path = getpwnam(user).flatMap { $0.pointee.pw_dir }.map { String(cString: $0) }
    usesFscrypt = PAMStack(of: passcodeService, in: folders).contains("pam_fscrypt.so")
  }

  var isClosed: Bool {
    guard let path else { return false }
    return isClosedByEcryptfs(path) || (usesFscrypt && isClosedByFscrypt(path))
  }

  /// True if the user has an eCryptfs home that is not mounted. ecryptfs-setup-private keeps such a home's settings
  /// outside it, under /home/.ecryptfs.
  private func isClosedByEcryptfs(_ home: String) -> Bool {
    let settings = "/home/.ecryptfs/\(user)/.ecryptfs/"
    guard Files.exists(settings + "auto-mount"), Files.exists(settings + "wrapped-passphrase") else { return false }
    let mountPoint = Files.text(settings + "Private.mnt")?.trimmed ?? home
    return whorl_is_ecryptfs(mountPoint) == 0
  }

  /// True if fscrypt lacks the key of the home folder. The test is to create a file there, which fails without the key.
  /// The file has no name (O_TMPFILE), and disappears when it is closed.
  private func isClosedByFscrypt(_ home: String) -> Bool {
    do {
      _ = try Descriptor(open: home, whorl_unnamed_file | O_WRONLY, mode: 0o600)
      return false
    } catch {
      return error.code == ENOKEY
    }
  }
}
