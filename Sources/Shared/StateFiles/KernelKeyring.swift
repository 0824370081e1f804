import WhorlCKeyutils
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Holds the key of each open vault in root's keyring. The kernel never writes that to a file or to swap, and keeps it
/// across a restart of the daemon, but not across a boot.
package enum KernelKeyring {
  /// Every permission for the key's owner, root, and none for a possessor. A shell that root has started for another
  /// user possesses root's keyring.
  private static let onlyForOwner: key_perm_t = 0x003F_0000
  private static let keySize = 32

  /// Returns false where there is no such keyring, as in most containers.
  package static func add(_ key: SecretBytes, of vault: VaultLayout.Folder, user: String) -> Bool {
    guard geteuid() == 0 else { return false }
    // The key is made in this thread's keyring, where no other process can reach it, and is linked into root's once its
    // permissions are right.
    let serial = key.withPointer { add_key("user", name(of: vault, user), $0, key.count, KEY_SPEC_THREAD_KEYRING) }
    guard serial > 0 else { return false }
    defer { keyctl_unlink(serial, KEY_SPEC_THREAD_KEYRING) }
    return keyctl_setperm(serial, onlyForOwner) == 0 && keyctl_link(serial, KEY_SPEC_USER_KEYRING) == 0
  }

  package static func key(of vault: VaultLayout.Folder, user: String) -> SecretBytes? {
    guard let serial = find(vault, user) else { return nil }
    let key = SecretBytes()
    let size = key.append(upTo: keySize) { keyctl_read(serial, $0.assumingMemoryBound(to: CChar.self), keySize) }
    return size == keySize ? key : nil
  }

  /// Closes all of a user's vaults.
  package static func removeKeys(of user: String, in layout: VaultLayout) {
    for vault in layout.folders(of: user) {
      if let serial = find(vault, user) { keyctl_invalidate(serial) }
    }
  }

  package static func removeAllKeys(in layout: VaultLayout) {
    for user in layout.usersWithVaults { removeKeys(of: user, in: layout) }
  }

  private static func find(_ vault: VaultLayout.Folder, _ user: String) -> key_serial_t? {
    let serial = keyctl_search(KEY_SPEC_USER_KEYRING, "user", name(of: vault, user), 0)
    return serial > 0 ? key_serial_t(clamping: serial) : nil
  }

  private static func name(of vault: VaultLayout.Folder, _ user: String) -> String { "whorl:\(user):\(vault.id)" }
}
