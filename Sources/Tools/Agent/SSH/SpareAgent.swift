import Synchronization
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// OpenSSH's own agent, started for a user who runs `ssh-add` and has no previous agent to hold the key.
enum SpareAgent {
  static let socketName = "whorl/other-keys"
  private static let running = Mutex<HeldProcess?>(nil)

  /// Returns the path of its socket.
  static func start(environment: [String]) throws(Errno) -> String {
    guard let path = runtimeFolder.map({ $0 + "/" + socketName }) else { throw Errno(ENOENT) }
    try running.withLock { running throws(Errno) in
      if (try? Descriptor(connectingTo: path)) != nil { return }
      unlink(path)
      let nothing = try Descriptor(open: "/dev/null", O_RDWR)
      let child = try Subprocess(
        ["ssh-agent", "-D", "-a", path], environment: environment, descriptors: [0: nothing.number, 1: nothing.number])
      running = HeldProcess(child.pid)
      startThread { child.wait() }
      for _ in 0..<500 where (try? Descriptor(connectingTo: path)) == nil {
        if running?.ends(within: 10) != false { break }
      }
    }
    return path
  }

  static func stop() { running.withLock { $0?.signal(SIGTERM) } }
}
