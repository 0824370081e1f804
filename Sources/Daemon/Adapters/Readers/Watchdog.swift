import WhorlReaderProtocol

/// Decides, once a second, whether whorl-reader has hung. It does no I/O.
///
/// There are two ways to hang. A driver can block libfprint's loop, and then pings go unanswered. Or the loop runs, and
/// a call never ends. Only seconds with an answered ping count against a call, because matching an image blocks the
/// loop for seconds, and a cancel that arrives meanwhile has not been seen yet.
package struct Watchdog {
  package enum Action: Equatable {
    case cancel(call: Int)
    case endHelper
  }

  /// Some vendors' drivers load firmware while they search or open, and must not be killed in the middle of that.
  private static let secondsForFirmware = 120
  /// A call that waits for no finger is cancelled after this long.
  private static let secondsForShortCall = 10
  private static let secondsAfterCancel = 3

  private struct Watched {
    let longestSilence: Int
    /// The seconds until the call is cancelled or, once it has been, until the helper is killed. Nil while it may wait
    /// for a finger.
    var secondsLeft: Int?
    var isCancelled = false
  }

  private var calls: [Int: Watched] = [:]
  private var searchSecondsLeft: Int? = Self.secondsForFirmware
  private var silentSeconds = 0
  private var awaitsSignOfLife = false

  package init() {}

  /// False when nothing is expected of the helper. It then gets no pings, and both processes sleep.
  package var isNeeded: Bool { searchSecondsLeft != nil || !calls.isEmpty || awaitsSignOfLife }

  package mutating func searchEnded() { searchSecondsLeft = nil }

  /// Watches a helper that runs no call, until it answers a ping. It may be probing a reader that was just plugged in.
  package mutating func expectSignOfLife() { awaitsSignOfLife = true }

  package mutating func started(_ call: ReaderCall, numbered number: Int) {
    let longestSilence =
      switch call {
      case .open: Self.secondsForFirmware
      // Comparing an image with one print takes about 0.4 s on a fast processor.
      case .scan(let prints, _): Self.secondsForShortCall + 2 * prints.count
      default: Self.secondsForShortCall
      }
    calls[number] = Watched(
      longestSilence: longestSilence, secondsLeft: call.waitsForFinger ? nil : Self.secondsForShortCall)
  }

  package mutating func cancelled(_ number: Int) {
    guard calls[number]?.isCancelled == false else { return }
    calls[number]?.isCancelled = true
    calls[number]?.secondsLeft = Self.secondsAfterCancel
  }

  package mutating func ended(_ number: Int) { calls[number] = nil }

  package mutating func secondPassed(withPingAnswered isAnswering: Bool) -> [Action] {
    searchSecondsLeft? -= 1
    if let searchSecondsLeft { return searchSecondsLeft <= 0 ? [.endHelper] : [] }
    silentSeconds = isAnswering ? 0 : silentSeconds + 1
    guard isAnswering else {
      let limit = calls.values.map(\.longestSilence).max() ?? (awaitsSignOfLife ? Self.secondsForFirmware : .max)
      return silentSeconds >= limit ? [.endHelper] : []
    }
    awaitsSignOfLife = false

    for number in calls.keys { calls[number]?.secondsLeft? -= 1 }
    let overdue = calls.filter { $1.secondsLeft ?? 1 <= 0 }
    if overdue.values.contains(where: \.isCancelled) { return [.endHelper] }
    return overdue.keys.sorted().map { .cancel(call: $0) }
  }
}
