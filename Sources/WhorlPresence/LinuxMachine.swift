import CSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// The clocks, the name service and /proc.
@Daemon package final class LinuxMachine: Machine {
  /// If the kernel does not say, every start of the daemon counts as a boot, which errs towards the password.
  private let boot = Files.text("/proc/sys/kernel/random/boot_id")?.trimmed ?? randomBytes(16).hexadecimal

  package init() {}

  package var now: Instant {
    Instant(boot: boot, sinceBoot: timeSinceBoot(), wall: Int64(time(nil)))
  }

  // getpwnam and its kin share one buffer, which is safe because only this actor calls them.
  package func account(named name: String) -> Account? { getpwnam(name).map(Self.account) }
  package func account(uid: UInt32) -> Account? { getpwuid(uid).map(Self.account) }

  private static func account(_ entry: UnsafeMutablePointer<passwd>) -> Account {
    Account(name: String(cString: entry.pointee.pw_name), uid: entry.pointee.pw_uid)
  }

  /// Only the first byte of the hash is looked at.
  package func hasPassword(_ user: String) -> Bool {
    let unusable = [0, CChar(UInt8(ascii: "!")), CChar(UInt8(ascii: "*"))]
    if let hash = getspnam(user)?.pointee.sp_pwdp { return !unusable.contains(hash.pointee) }
    // Root that cannot read the shadow file does not know. Any other user never can, and guards only its own account.
    if geteuid() == 0, Files.exists("/etc/shadow"), access("/etc/shadow", R_OK) != 0 { return false }
    // A directory service puts `*` here, for "kept elsewhere".
    return getpwnam(user)?.pointee.pw_passwd.map { !unusable.dropLast().contains($0.pointee) } ?? true
  }

  /// `PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND-GROUP …`, where NAME may hold anything.
  package func process(_ pid: Int32) -> ProcessState? {
    guard let line = try? Files.read("/proc/\(pid)/stat"), let open = line.firstIndex(of: UInt8(ascii: "(")),
      let close = line.lastIndex(of: UInt8(ascii: ")")), open < close
    else { return nil }
    let fields = line[close...].split(separator: 0x20, maxSplits: 7).map { String(decoding: $0, as: UTF8.self) }
    guard fields.count > 7 else { return nil }
    var process = ProcessState(name: String(decoding: line[open + 1..<close], as: UTF8.self))
    (process.parent, process.isStopped) = (Int32(fields[2]) ?? 0, fields[1] == "T")
    process.isInBackground = fields[5] != "0" && fields[6] != fields[3]
    return process
  }

  /// The kernel escapes line breaks in the name above it, so no process can forge this line.
  package func realUID(of pid: Int32) -> UInt32? {
    let line = (try? Files.read("/proc/\(pid)/status"))?.lazy.split(separator: 0x0A).first {
      $0.starts(with: "Uid:\t".utf8)
    }
    return line.flatMap { UInt32(String(decoding: $0.dropFirst(5).prefix { $0 != 0x09 }, as: UTF8.self)) }
  }
}
