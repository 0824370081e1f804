/// What is known of the finger that gave a reader's latest result, or the latest touch of an enrolment.
struct LastPress {
  /// The scan that read it, which is repeated to see whether the finger is still there.
  struct Scan {
    let prints: [Print]
    let identifying: Bool
  }

  private enum State {
    case gone
    /// A finger is being read. Some drivers report its lift before its result.
    case down, liftedBeforeResult
    /// The scan is nil if the result came from an enrolment, or as an error.
    case mayBeHeld(Scan?, wasAnnounced: Bool)
  }

  private var state = State.gone

  /// True if the driver has announced a finger, and has reported neither its result nor its lift.
  var isDown: Bool { if case .down = state { true } else { false } }

  var mayBeHeld: Bool { if case .mayBeHeld = state { true } else { false } }

  /// The scan to repeat, if the finger may still be on the reader.
  var scanToRepeat: Scan? { if case .mayBeHeld(let scan, _) = state { scan } else { nil } }

  /// How long a scan must stay quiet to show that the finger has gone; nil if that is known. A driver that does not
  /// announce a finger shows one only by its result, which takes longer.
  func quietTime(_ timing: Timing) -> Duration? {
    guard case .mayBeHeld(_, let wasAnnounced) = state else { return nil }
    return wasAnnounced ? timing.lift : timing.settle
  }

  /// Takes every event of a scan, those that a `LiftCheck` drops included. For an enrolment's, `scan` is nil.
  mutating func note(_ event: ReaderEvent, in scan: Scan?) {
    switch (event, state) {
    case (.fingerDown, .gone), (.fingerDown, .liftedBeforeResult): state = .down
    case (.fingerLifted, .down): state = .liftedBeforeResult
    case (.fingerLifted, .mayBeHeld): state = .gone
    case (.matched, _), (.missed, _), (.stagePassed, _): noteResult(of: scan)
    default: break
    }
  }

  /// Call when a finger has given a result. `note` does so for a result that comes as an event.
  mutating func noteResult(of scan: Scan?) {
    switch state {
    case .gone: state = .mayBeHeld(scan, wasAnnounced: false)
    case .down: state = .mayBeHeld(scan, wasAnnounced: true)
    case .liftedBeforeResult: state = .gone
    case .mayBeHeld: break
    }
  }

  /// Call before each scan or enrolment. It forgets a finger that gave no result, since that needs no lift check.
  mutating func beginOperation() { if !mayBeHeld { state = .gone } }

  /// Call when a scan has passed its `LiftCheck`.
  mutating func noteClearReader() { if mayBeHeld { state = .gone } }
}
