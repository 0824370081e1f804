import WhorlSystem
import WhorlWire

extension Bus {
  /// The process behind a unique name, as the bus reports it. `process` is nil if it has ended.
  package func peer(named sender: String) async throws(BusError) -> (credentials: Peer, process: HeldProcess?) {
    let answer = try await call(.bus, "GetConnectionCredentials", [.string(sender)])[0]
    guard let uid = answer["UnixUserID"].number else { throw .standard("AccessDenied", "The caller is unknown") }
    let peer = Peer(pid: Int32(clamping: answer["ProcessID"].number ?? 0), uid: uid)
    // Buses older than dbus 1.16 send no pidfd.
    return (peer, answer["ProcessFD"].descriptor.map(HeldProcess.init(pidfd:)) ?? HeldProcess(peer.pid))
  }

  package func isConnected(_ sender: String) async -> Bool {
    (try? await call(.bus, "NameHasOwner", [.string(sender)]))?[0].isTrue == true
  }
}
