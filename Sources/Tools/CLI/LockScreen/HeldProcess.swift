import WhorlCSystem
import WhorlWire

/// A process that is referred to by a pidfd, so that a signal can never reach a later process that reuses its id.
struct HeldProcess {
  /// Readable once the process has ended.
  let descriptor: Descriptor

  /// The id must be one that cannot be reused just now, such as that of a child which has not been waited for.
  init?(_ pid: pid_t) {
    guard let number = try? Errno.check({ whorl_pidfd_open(pid) }) else { return nil }
    descriptor = Descriptor(owning: number)
  }

  var hasEnded: Bool { ends(within: 0) }

  func ends(within milliseconds: Int) -> Bool {
    !waitForInput(on: [descriptor.number], until: Deadline(in: milliseconds)).isEmpty
  }

  func waitForEnd() { _ = waitForInput(on: [descriptor.number], until: nil) }

  func signal(_ number: Int32) { whorl_pidfd_signal(descriptor.number, number) }
}
