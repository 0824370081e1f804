import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// A home folder that a PAM module opens with the password. whorld cannot see /home, so its helper looks.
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

  /// ecryptfs-setup-private keeps an encrypted home's settings outside it, in this fixed place.
  private func isClosedByEcryptfs(_ home: String) -> Bool {
    let settings = "/home/.ecryptfs/\(user)/.ecryptfs/"
    guard Files.exists(settings + "auto-mount"), Files.exists(settings + "wrapped-passphrase") else { return false }
    let mountPoint = Files.text(settings + "Private.mnt")?.trimmed ?? home
    return whorl_is_ecryptfs(mountPoint) == 0
  }

  /// Without its key, an encrypted folder refuses a new file. This one has no name, and goes as it is closed.
  private func isClosedByFscrypt(_ home: String) -> Bool {
    do {
      _ = try Descriptor(open: home, whorl_unnamed_file | O_WRONLY, mode: 0o600)
      return false
    } catch {
      return error.code == ENOKEY
    }
  }
}
