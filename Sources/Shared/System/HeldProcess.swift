import WhorlCSystem
import WhorlWire

/// A process that is held by a pidfd, so that it is never confused with a later one that has the same id.
package struct HeldProcess: Sendable {
  /// Becomes readable when the process ends.
  package let descriptor: Descriptor

  package init(pidfd: Descriptor) { descriptor = pidfd }

  /// Fails if no process has this id. The caller must know that the id has not been reused, as it cannot be for a child
  /// that has not been waited for.
  package init?(_ pid: pid_t) {
    guard let number = try? Errno.check({ whorl_pidfd_open(pid) }) else { return nil }
    descriptor = Descriptor(owning: number)
  }

  /// The process that connected this socket. Fails if it is gone. Linux before 6.5 keeps only its id, so there this has
  /// to be called as soon as the connection is accepted.
  package init?(peer: Peer, of socket: Descriptor) {
    do {
      descriptor = Descriptor(owning: try Errno.check { whorl_peer_pidfd(socket.number) })
    } catch {
      guard error.code == ENOPROTOOPT, let held = HeldProcess(peer.pid) else { return nil }
      self = held
    }
  }

  package var hasEnded: Bool { ends(within: 0) }

  package func ends(within milliseconds: Int) -> Bool {
    !waitForInput(on: [descriptor.number], until: Deadline(in: milliseconds)).isEmpty
  }

  package func waitForEnd() { _ = waitForInput(on: [descriptor.number], until: nil) }

  package func signal(_ number: Int32) { whorl_pidfd_signal(descriptor.number, number) }
}
