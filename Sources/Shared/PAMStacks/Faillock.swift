import WhorlSystem

/// Reads pam_faillock's tally, to tell whether one of its rules has locked an account.
///
/// Whorl reads the file instead of running pam_faillock, which clears the tally in its account step, and takes a lock
/// on a file that the user owns. Reading changes nothing and cannot block. The settings are those of faillock.conf(5).
package struct Faillock {
  /// A record is 52 bytes of source and 2 reserved ones, then 2 of status and 8 of time, in the machine's byte order.
  private static let recordSize = 64
  private static let longestInterval: UInt64 = 7 * 86400

  private var folder = "/var/run/faillock"
  private var deny: UInt64 = 3
  private var failInterval: UInt64 = 900
  /// How long a lock lasts, in seconds. Zero means for ever.
  private var unlockTime: UInt64 = 600
  private var rootUnlockTime: UInt64?
  private var locksRoot = false
  private var hasAdminGroup = false

  /// Returns nil unless the rule is one of pam_faillock's that can refuse a login.
  package init?(_ rule: PAMRule) {
    guard rule.module == "pam_faillock.so", rule.role == .condition else { return nil }
    let named = rule.arguments.last { $0.hasPrefix("conf=") }.map { String($0.dropFirst("conf=".count)) }
    let places = named.map { [$0] } ?? ["/etc/security/faillock.conf", "/usr/etc/security/faillock.conf"]
    self.init(settings: places.lazy.compactMap(Files.text).first ?? "", arguments: rule.arguments)
  }

  /// `settings` is the text of faillock.conf. The rule's `arguments` override it.
  package init(settings: String, arguments: [String]) {
    let lines = settings.utf8.split(separator: 0x0A).filter { $0.first != UInt8(ascii: "#") }
    for line in lines.map({ Substring($0).prefix { $0 != "#" }.trimmed }) + arguments {
      let name = line.prefix { $0 != "=" && !$0.isWhitespace }
      let rest = line.dropFirst(name.count).trimmed
      set(String(name), to: rest.hasPrefix("=") ? rest.dropFirst().trimmed : rest)
    }
  }

  /// Applies one setting. An unusable value is ignored, as pam_faillock ignores it.
  private mutating func set(_ name: String, to value: String) {
    let number = UInt64(value.prefix { $0.isASCII && $0.isNumber })
    let interval = number.flatMap { $0 <= Self.longestInterval ? $0 : nil }
    switch name {
    case "dir": if value.hasPrefix("/") { folder = value }
    case "deny": deny = number ?? deny
    case "fail_interval": failInterval = interval ?? failInterval
    case "unlock_time": unlockTime = value == "never" ? 0 : interval ?? unlockTime
    case "root_unlock_time": rootUnlockTime = value == "never" ? 0 : interval ?? rootUnlockTime
    case "even_deny_root": locksRoot = true
    case "admin_group": hasAdminGroup = true
    default: break
    }
  }

  /// The folder of the tallies, if it is not the usual one.
  package var unusualFolder: String? { folder == "/var/run/faillock" ? nil : folder }

  /// True if pam_faillock has locked the account, or if its tally cannot be read. `user` must be safe as a file's name.
  package func hasLocked(_ user: String, isRoot: Bool, at now: Int64) -> Bool {
    do {
      return locks(tally: try Files.read(folder + "/" + user) ?? [], isRoot: isRoot, at: now)
    } catch {
      return true
    }
  }

  package func locks(tally: [UInt8], isRoot: Bool, at now: Int64) -> Bool {
    let times = Self.failureTimes(in: tally)
    guard deny > 0, locksRoot || !isRoot, let latest = times.max(),
      times.count(where: { latest - $0 < failInterval }) >= deny
    else { return false }
    // Groups are not looked up, so a possible member of `admin_group` stays locked for the longer of the two times.
    let rootTime = rootUnlockTime ?? unlockTime
    let durations = isRoot ? [rootTime] : hasAdminGroup && locksRoot ? [unlockTime, rootTime] : [unlockTime]
    let now = UInt64(clamping: now)
    return durations.contains { $0 == 0 || latest >= now || now - latest <= $0 }
  }

  private static func failureTimes(in tally: [UInt8]) -> [UInt64] {
    tally.withUnsafeBytes { bytes in
      (0..<bytes.count / recordSize).compactMap { record in
        let isValid = bytes.loadUnaligned(fromByteOffset: record * recordSize + 54, as: UInt16.self) & 1 != 0
        return isValid ? bytes.loadUnaligned(fromByteOffset: record * recordSize + 56, as: UInt64.self) : nil
      }
    }
  }
}
