import WhorlCCrypt
import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// The system's accounts, through libc.
@Daemon package struct NameService: AccountDirectory {
  private let cache = LocalAccountCache()

  private let digest: Digest

  /// `digest` is a cryptographic hash, from which `Account.passwordStamp` is made.
  package init(digest: @escaping @Sendable ([UInt8]) -> String) { self.digest = digest }

  package func account(named name: String) async -> Account? {
    await cache.account(.name(name)) { [digest] in lookUp(digest: digest) { getpwnam_r(name, $0, $1, $2, $3) } }
  }

  package func account(uid: UInt32) async -> Account? {
    await cache.account(.uid(uid)) { [digest] in lookUp(digest: digest) { getpwuid_r(uid, $0, $1, $2, $3) } }
  }

  package func passwordHash(of name: String) async -> SecretBytes? {
    await onOwnThread {
      let hash = withEntry(spwd(), from: { getspnam_r(name, $0, $1, $2, $3) }) { entry -> SecretBytes? in
        guard let hash = entry.sp_pwdp, strcspn(hash, "!*") > 0 else { return nil }
        return SecretBytes(UnsafeRawBufferPointer(start: hash, count: strlen(hash)))
      }
      return hash ?? nil
    }
  }

  package func password(_ password: SecretBytes, matches hash: SecretBytes) async -> Bool {
    await onOwnThread { hashes(password, to: hash) }
  }

  package func cost(ofGuessing hash: SecretBytes) async -> Duration {
    await onOwnThread { processorTime { _ = hashes(SecretBytes("a guess".utf8), to: hash) } }
  }
}

private func hashes(_ password: SecretBytes, to hash: SecretBytes) -> Bool {
  let workspace = SecretBytes()
  var matches = false
  workspace.append(upTo: Int(whorl_crypt_data_size)) { memory in
    password.withCString { password in
      hash.withCString { hash in
        matches = crypt_rn(password, hash, memory, whorl_crypt_data_size).map { strcmp($0, hash) == 0 } ?? false
      }
    }
    return Int(whorl_crypt_data_size)
  }
  return matches
}

private typealias Digest = @Sendable ([UInt8]) -> String

private typealias Lookup<Entry> =
  (UnsafeMutablePointer<Entry>, UnsafeMutablePointer<CChar>, Int, UnsafeMutablePointer<UnsafeMutablePointer<Entry>?>)
  -> Int32

/// Calls one of the `get…_r` functions. The entry's strings last only until `read` returns.
@discardableResult private func withEntry<Entry, Value>(
  _ empty: Entry, from lookup: Lookup<Entry>, read: (Entry) -> Value
) -> Value? {
  let size = 64 * 1024
  let buffer = UnsafeMutablePointer<CChar>.allocate(capacity: size)
  defer { buffer.deallocate() }
  var entry = empty
  var found: UnsafeMutablePointer<Entry>?
  guard lookup(&entry, buffer, size, &found) == 0, found != nil else { return nil }
  return read(entry)
}

/// systemd-homed's accounts are in neither file, and yet are kept on this machine.
private let homedUIDs: ClosedRange<UInt32> = 60001...60513

private func lookUp(digest: Digest, _ lookup: Lookup<passwd>) -> LocalAccountCache.Answer? {
  withEntry(passwd(), from: lookup) { user in
    let name = String(cString: user.pw_name)
    let inPasswd = isListed(name, in: "/etc/passwd")
    let inShadow = isListed(name, in: "/etc/shadow")
    let isLocal = inPasswd || inShadow
    var account = Account(name: name, uid: user.pw_uid, hasPassword: hasPassword(user, isLocal: isLocal))
    account.isInDirectory = !isLocal && !homedUIDs.contains(user.pw_uid)
    account.passwordStamp = stamp(of: user.pw_passwd, digest: digest)
    withEntry(spwd(), from: { getspnam_r(user.pw_name, $0, $1, $2, $3) }) { account.read($0, digest: digest) }
    return (account, isInBothFiles: inPasswd && inShadow)
  }
}

/// A digest of a password hash; nil for a placeholder such as `x` or `*`. Locking the account, which puts `!` before
/// the hash, leaves it unchanged. The digest hides the hash's salt, so it cannot be used to test a guess.
private func stamp(of hash: UnsafeMutablePointer<CChar>?, digest: Digest) -> String? {
  guard let start = hash.map({ $0 + strspn($0, "!") }), strlen(start) >= 13 else { return nil }
  var bytes = Array(UnsafeRawBufferPointer(start: start, count: strlen(start)))
  defer { bytes.withUnsafeMutableBytes { if let base = $0.baseAddress { explicit_bzero(base, $0.count) } } }
  return digest(bytes)
}

extension Account {
  /// In shadow(5), -1 is an empty field, and a last change of 0 demands a new password.
  fileprivate mutating func read(_ entry: spwd, digest: Digest) {
    let lastChange = Int64(entry.sp_lstchg)
    // A directory does not give out the hash, but may give the day of the last change.
    passwordStamp =
      stamp(of: entry.sp_pwdp, digest: digest) ?? passwordStamp ?? (lastChange > 0 ? "day \(lastChange)" : nil)
    expiryDay = entry.sp_expire < 0 ? nil : Int64(entry.sp_expire)
    if lastChange == 0 {
      passwordExpiryDay = 0
    } else if lastChange > 0, entry.sp_max >= 0 {
      let due = Int64(Int32(clamping: lastChange)) + Int64(Int32(clamping: entry.sp_max))
      passwordExpiryDay = due
      // The account closes when its password has been overdue for the inactive period.
      if entry.sp_inact >= 0 { expiryDay = min(expiryDay ?? .max, due + Int64(Int32(clamping: entry.sp_inact))) }
    }
  }
}

private func isListed(_ name: String, in path: String) -> Bool {
  guard let file = fopen(path, "re") else { return false }
  defer { fclose(file) }
  var line: UnsafeMutablePointer<CChar>?
  var size = 0
  defer {
    if let line { explicit_bzero(line, size) }
    free(line)
  }
  while getline(&line, &size, file) > 0, let line {
    // Like libc, this passes over white space at the start of a line.
    if strncmp(line + strspn(line, " \t"), name + ":", name.utf8.count + 1) == 0 { return true }
  }
  return false
}

private func hasPassword(_ user: passwd, isLocal: Bool) -> Bool {
  func isUsable(_ hash: UnsafeMutablePointer<CChar>?) -> Bool {
    // nslcd and sssd put a lone star for "kept in the directory". In the local files it means "no password".
    guard let hash, strcmp(hash, "*") != 0 else { return !isLocal }
    return strcspn(hash, "!*") > 0
  }
  guard isUsable(user.pw_passwd) else { return false }
  if let usable = withEntry(spwd(), from: { getspnam_r(user.pw_name, $0, $1, $2, $3) }, read: { isUsable($0.sp_pwdp) })
  {
    return usable
  }
  // No shadow entry could be read. A daemon that is not root can never read one, and guards only its own account, so it
  // assumes a password. Root assumes none if there should have been an entry, which refuses the finger.
  if geteuid() == 0, isLocal, strcmp(user.pw_passwd, "x") == 0 { return false }
  return !(geteuid() == 0 && Files.exists("/etc/shadow") && access("/etc/shadow", R_OK) != 0)
}
