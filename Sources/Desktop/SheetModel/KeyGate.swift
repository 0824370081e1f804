/// Decides whether a key is meant for the sheet. The sheet can appear while its user is typing somewhere else, so it
/// takes keys only after a click, or after a pause in the typing.
struct KeyGate {
  static let pause = Duration.milliseconds(800)

  /// When the gate opens, if no key comes before then.
  private(set) var opening = Duration.zero
  /// True if a key has been dropped since the gate closed.
  private(set) var hasDroppedKeys = false
  /// When the latest key came, unless that was Enter or Escape, with which typing ends.
  private(set) var latestTyping: Duration?

  func isOpen(at now: Duration) -> Bool { now >= opening }

  mutating func close(at now: Duration) {
    opening = now + Self.pause
    hasDroppedKeys = false
  }

  mutating func open() { opening = .zero }

  /// Returns true if the key is to be taken.
  mutating func admit(endsTyping: Bool, at now: Duration) -> Bool {
    latestTyping = endsTyping ? nil : now
    guard !isOpen(at: now) else { return true }
    opening = now + Self.pause
    hasDroppedKeys = true
    return false
  }
}
