import WhorlCSystem
import WhorlSystem
import WhorlWire

/// How whorld starts one of its helper programs. Either way the helper's standard input is a socket to whorld.
package enum HelperRoute: Sendable {
  /// As a child of whorld. A nil environment is whorld's own.
  case spawn([String], environment: [String]? = nil)
  /// Through a root-only socket, on which systemd starts a new process for each connection. That process has the user
  /// and the sandbox of its own unit, not those of whorld's.
  case socket(String)

  /// Returns the connection, and the child if there is one. The caller has to wait for that child.
  func start() throws(Errno) -> (socket: Descriptor, child: Subprocess?) {
    switch self {
    case .socket(let path):
      let socket = Descriptor(owning: try Errno.check { whorl_socket() })
      // The peer is systemd, so only the credentials on the helper's own messages give its pid.
      socket.askForSenders()
      try Errno.check { whorl_connect(socket.number, path) }
      guard let uid = Peer(ofSocket: socket.number)?.uid, uid == 0 || uid == geteuid() else { throw Errno(EPERM) }
      return (socket, nil)
    case .spawn(let command, let environment):
      let (ours, theirs) = try Descriptor.socketPair()
      return (ours, try Subprocess(command, environment: environment, descriptors: [0: theirs.number]))
    }
  }
}
