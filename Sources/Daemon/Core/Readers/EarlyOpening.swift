import WhorlSystem

/// Opens readers while a window is still starting, so that the user does not wait for one after the other. An open
/// reader does not listen: only a scan makes it.
@Daemon final class EarlyOpening {
  private let manager: ReaderManager
  private var claimed: [ReaderState]
  private var limit: Loop.Timer?

  init(of readers: [ReaderState], for program: String, at manager: ReaderManager) {
    self.manager = manager
    claimed = readers
    limit = Loop.Timer(after: manager.timing.linger) { [weak self] in self?.end() }
    for reader in readers {
      manager.claim(reader)
      // Ignore a failure. The scan opens the reader again, and reports it.
      Loop.spawn { try? await manager.open(reader, for: program) }
    }
  }

  func end() { for reader in exchange(&claimed, with: []) { manager.release(reader) } }
}
