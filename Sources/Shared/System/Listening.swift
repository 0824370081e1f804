import WhorlCSystem
import WhorlWire

extension Descriptor {
  /// Makes a Unix socket that accepts connections. It replaces a stale socket file that an ended process has left at
  /// `path`, but never a socket that still answers. `prepare` is called before anybody can connect.
  package convenience init(listeningAt path: String, mode: mode_t, prepare: (Descriptor) -> Void = { _ in })
    throws(Errno)
  {
    var status = stat()
    if lstat(path, &status) == 0, Int32(status.st_mode) & S_IFMT == S_IFSOCK {
      do throws(Errno) {
        _ = try Descriptor(connectingTo: path)
      } catch {
        if error.code == ECONNREFUSED { unlink(path) }
      }
    }
    self.init(owning: try Errno.check { whorl_socket() })
    prepare(self)
    try Errno.check { whorl_bind(number, path) }
    try Errno.check { chmod(path, mode) }
    try Errno.check { listen(number, SOMAXCONN) }
  }

  /// Has the kernel name the sender of every read (SO_PASSCRED). A listener passes this on to the connections that it
  /// accepts, which covers their first bytes.
  package func askForSenders() {
    var on: Int32 = 1
    setsockopt(number, SOL_SOCKET, SO_PASSCRED, &on, 4)
  }
}
