import WhorlCSystem
import WhorlCSystemd
import WhorlSystem
import WhorlWire

/// Tells which user is active at seat0, from logind's files.
struct Seat {
  private let monitor: OpaquePointer?

  init() throws(FileError) {
    var monitor: OpaquePointer?
    let result = sd_login_monitor_new("seat", &monitor)
    guard result >= 0 else { throw FileError(path: "/run/systemd/seats", errno: Errno(-result)) }
    self.monitor = monitor
  }

  /// Becomes readable when a seat changes, and stays so until `readActiveUser` is called.
  var descriptor: Int32 { sd_login_monitor_get_fd(monitor) }

  func readActiveUser() -> UInt32? {
    sd_login_monitor_flush(monitor)
    var uid = uid_t()
    return sd_seat_get_active("seat0", nil, &uid) >= 0 ? uid : nil
  }
}
