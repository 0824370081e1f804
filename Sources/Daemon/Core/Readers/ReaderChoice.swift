import WhorlSystem
import WhorlWire

/// Which readers suit a request, or why none can be used now.
@Daemon struct ReaderChoice {
  /// In order of preference. With an obstacle, this holds at most the one reader that the obstacle is about.
  let readers: [ReaderState]
  let obstacle: Refusal?
  /// There is no reader, or not the one that the user's prints were made on.
  let isReaderMissing: Bool

  /// `all` are in order of preference. `prints` is nil for an enrolment, which any reader can serve.
  init(among all: [ReaderState], holding prints: [EnrolledFinger]?, lidIsShut: Bool) {
    func obstacle(at reader: ReaderState) -> Refusal? {
      lidIsShut && reader.info.isBuiltIn ? Refusal(.lidShut) : reader.health.trouble
    }
    let suitable = all.filter { reader in prints?.contains { $0.readerID == reader.info.id } ?? true }
    let ready = suitable.filter { obstacle(at: $0) == nil }
    if let first = suitable.first {
      readers = ready.isEmpty ? [first] : ready
      self.obstacle = ready.isEmpty ? obstacle(at: first) : nil
      isReaderMissing = false
    } else {
      readers = Array(all.prefix(1))
      self.obstacle = Refusal(all.isEmpty ? .noReader : .printsForOtherReader)
      isReaderMissing = all.isEmpty || prints?.isEmpty == false
    }
  }
}
