import WhorlReaderProtocol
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
  init(
    among all: [ReaderState], holding prints: [EnrolledFinger]?, lidIsShut: Bool,
    belief: (ReaderInfo, EnrolledFinger) -> PortTrust.Belief
  ) {
    func isAnyPrint(_ wanted: PortTrust.Belief, at reader: ReaderState) -> Bool {
      prints?.contains { belief(reader.info, $0) == wanted } ?? (wanted == .believed)
    }
    func obstacle(at reader: ReaderState) -> Refusal? {
      guard isAnyPrint(.believed, at: reader) else { return Refusal(.newReader) }
      return lidIsShut && reader.info.isBuiltIn ? Refusal(.lidShut) : reader.health.trouble
    }
    let suitable = all.filter { isAnyPrint(.believed, at: $0) || isAnyPrint(.afterPassword, at: $0) }
    let ready = suitable.filter { obstacle(at: $0) == nil }
    // Name a new reader before a shut lid, since the user is then at the dock.
    let new = lidIsShut ? suitable.first { !isAnyPrint(.believed, at: $0) } : nil
    if let first = new ?? suitable.first {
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
