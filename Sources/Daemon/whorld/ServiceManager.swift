import WhorlCSystem
import WhorlCSystemd
import WhorlCore
import WhorlSystem
import WhorlWire

/// What the daemon says to systemd. Without systemd all of it does nothing, and the log goes to standard error.
@Daemon final class ServiceManager {
  private var watchdog: Loop.Timer?

  /// The listening socket of whorld.socket, if that started the daemon. Call before any thread starts.
  nonisolated static func takeListeningSocket() -> Descriptor? {
    sd_listen_fds(1) >= 1 ? Descriptor(owning: SD_LISTEN_FDS_START) : nil
  }

  func notify(_ state: String) { sd_notify(0, state) }

  /// Pings systemd's watchdog. It runs on the daemon's loop, so that systemd restarts the daemon if that loop freezes.
  func feedWatchdog() {
    var interval: UInt64 = 0
    guard sd_watchdog_enabled(0, &interval) > 0 else { return }
    notify("WATCHDOG=1")
    watchdog = Loop.Timer(after: .microseconds(interval / 2)) { [self] in feedWatchdog() }
  }

  private let logsToJournal: Bool = {
    var status = stat()
    return fstat(STDERR_FILENO, &status) == 0
      && environmentValue("JOURNAL_STREAM") == "\(status.st_dev):\(status.st_ino)"
  }()

  func log(_ entry: LogEntry) {
    guard logsToJournal else { return printError("whorld: " + entry.message) }
    let fields = entry.fields.merging([
      "MESSAGE": entry.message, "PRIORITY": String(entry.level.rawValue), "SYSLOG_IDENTIFIER": "whorld",
    ]) { $1 }
    let vectors = fields.map { $0 + "=" + $1 }.map { (line: String) in
      iovec(iov_base: strdup(line), iov_len: line.utf8.count)
    }
    defer { for vector in vectors { free(vector.iov_base) } }
    sd_journal_sendv(vectors, Int32(vectors.count))
  }
}
