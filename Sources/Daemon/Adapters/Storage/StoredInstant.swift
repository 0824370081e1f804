import WhorlCore
import WhorlSystem

/// How files store a moment: the boot's id, milliseconds since it, and seconds since 1970.
extension Instant {
  package var text: String { "\(boot) \(sinceBoot.milliseconds) \(wall)" }

  package init?(text: String) {
    let words = text.words
    guard words.count == 3, let sinceBoot = Int64(words[1]), let wall = Int64(words[2]) else { return nil }
    self.init(boot: words[0], sinceBoot: .milliseconds(sinceBoot), wall: wall)
  }
}
