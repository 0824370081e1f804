import WhorlSystem
import WhorlWire

/// One line on the state of the reader, in a file that a locker's label can show. What needs the user's attention, such
/// as a lockout, also goes to standard error.
final class LockScreenNotice {
  private let path = environmentValue("XDG_RUNTIME_DIR").map { $0 + "/whorl/lock-screen" }
  private var shown = ""
  private var showsMiss = false

  func show(_ progress: Progress) {
    switch progress {
    case .paused(let reason): show(reason)
    // Do not overwrite the message about a miss. The reader is ready again a moment later, before the user has read it.
    case .ready: if !showsMiss { write(progress.message) }
    case .hint, .miss, .stage:
      write(progress.message)
      showsMiss = true
    }
  }

  func show(_ refusal: Refusal) {
    // A locker's label reads markup, so replace any message with a detail, such as a path or a driver's words.
    let text = refusal.detail.isEmpty ? refusal.message : tr("Use your password.")
    if refusal.cause.needsAttention, text != shown { printError("whorl: " + refusal.message) }
    write(text)
  }

  func clear() { write("") }

  private func write(_ text: String) {
    showsMiss = false
    guard text != shown else { return }
    shown = text
    if let path { try? Files.write(Array(text.utf8), to: path, synced: false) }
  }
}
