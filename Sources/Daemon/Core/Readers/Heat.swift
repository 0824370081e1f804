import WhorlCSystem
import WhorlReaderProtocol
import WhorlSystem

/// Follows libfprint's estimate of a sensor's temperature, to stay below the level at which it refuses to scan.
///
/// libfprint's level moves towards 1 with a time constant of 180 s while the reader waits, and towards 0 with 540 s
/// while it rests. It starts at 0.27, and 0.73 is too hot. Listening a third of the time holds it at 0.6.
package struct Heat: Sendable {
  private static let heating = 180.0
  private static let cooling = 540.0

  package private(set) var level = 0.269

  package init() {}

  package mutating func advance(by time: Duration, listening: Bool) {
    level = listening ? 1 - (1 - level) * exp(-time.seconds / Self.heating) : level * exp(-time.seconds / Self.cooling)
  }

  /// How long the reader may listen without a break. It may get warmer while `attended`, so that a user who is at the
  /// laptop is not made to wait for a rest.
  package func listeningTime(attended: Bool, pulse: ScanLimits.Pulse) -> Duration {
    let ceiling = attended ? 0.68 : 0.6
    return max(.seconds(Self.heating * log((1 - level) / (1 - ceiling))), pulse.listen)
  }
}
