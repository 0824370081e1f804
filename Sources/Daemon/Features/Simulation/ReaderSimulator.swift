import WhorlCore
import WhorlSystem
import WhorlWire

package enum SimulatedTouch: Sendable {
  case finger(of: Print)
  /// A finger that has no print yet. The same name is the same finger.
  case newFinger(String)
  case poorScan, readerError
}

/// Plays touches to a simulated reader.
@Daemon package protocol ReaderSimulator: Sendable {
  func touch(_ touch: SimulatedTouch) throws(Refusal)
  func setPlugged(_ plugged: Bool) async
}
