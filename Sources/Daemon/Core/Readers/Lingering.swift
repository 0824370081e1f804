import WhorlSystem

/// Keeps a reader that is slow to open from closing for a few seconds after a scan, since the next often follows at
/// once.
@Daemon final class Lingering {
  private var timers: [ReaderScheduler.ReaderID: Loop.Timer] = [:]

  /// Call while the reader is still in use. A later call starts the time afresh.
  func begin(on reader: ReaderState, at manager: ReaderManager) {
    // A driver that does not survive a cancel has to be closed after each scan, so that opening it resets it.
    guard reader.info.usb != nil, reader.info.scanLimits.survivesCancel else { return }
    let wasLingering = timers[reader.id] != nil
    timers[reader.id] = Loop.Timer(after: manager.timing.linger) { [self] in end(on: reader, at: manager) }
    if !wasLingering { manager.claim(reader) }
  }

  func end(on reader: ReaderState, at manager: ReaderManager) {
    if timers.removeValue(forKey: reader.id) != nil { manager.release(reader) }
  }
}
