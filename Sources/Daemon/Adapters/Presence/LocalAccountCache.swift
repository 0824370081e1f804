import WhorlCSystem
import WhorlCore
import WhorlSystem

/// Remembers the accounts that /etc/passwd and /etc/shadow hold, until either file changes.
///
/// Each lookup needs a thread, since it may wait for a directory server, and one match takes two lookups. Without this
/// cache, `make bench` showed transactions 30% to 57% slower than with lookups on the daemon's loop.
@Daemon final class LocalAccountCache {
  enum Key: Hashable {
    case name(String)
    case uid(UInt32)
  }

  typealias Answer = (account: Account, isInBothFiles: Bool)

  private static let files = ["/etc/passwd", "/etc/shadow"]

  private var accounts: [Key: Account] = [:]
  private var versions: [[Int]] = []

  func account(_ key: Key, lookUp: @escaping @Sendable () -> Answer?) async -> Account? {
    let versionsBefore = Self.files.map(Self.version)
    if versions != versionsBefore { accounts = [:] }
    versions = versionsBefore
    if let known = accounts[key] { return known }

    let answer = await onOwnThread(lookUp)
    if let answer, answer.isInBothFiles, versions == versionsBefore { accounts[key] = answer.account }
    return answer?.account
  }

  /// Differs after the file has been written or replaced.
  private static func version(of path: String) -> [Int] {
    var status = stat()
    stat(path, &status)
    return [Int(truncatingIfNeeded: status.st_ino), status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec]
  }
}
