import Testing
import WhorlReaderProtocol
import WhorlReaders

/// When whorld gives a whorl-reader up as hung.
struct WatchdogTests {
  private var watchdog = Watchdog()

  /// Lets seconds pass until the watchdog acts, for an hour at most.
  private mutating func firstAction(answering: Bool) -> (second: Int, action: Watchdog.Action)? {
    for second in 1...3600 {
      if let action = watchdog.secondPassed(withPingAnswered: answering).first { return (second, action) }
    }
    return nil
  }

  @Test(arguments: [false, true]) mutating func `a search has two minutes, whether or not it answers`(answering: Bool)
    throws
  {
    #expect(try #require(firstAction(answering: answering)) == (120, .endHelper))
  }

  @Test mutating func `a scan may wait for ever, but not for long after its cancel`() throws {
    watchdog.searchEnded()
    #expect(!watchdog.isNeeded)
    watchdog.started(.scan([], identifying: true), numbered: 1)
    #expect(firstAction(answering: true) == nil)
    watchdog.cancelled(1)
    #expect(try #require(firstAction(answering: true)) == (3, .endHelper))
  }

  @Test mutating func `comparing with many prints may block the helper for longer, even after a cancel`() throws {
    watchdog.searchEnded()
    watchdog.started(.scan(Array(repeating: PrintBytes([]), count: 10), identifying: true), numbered: 1)
    watchdog.cancelled(1)
    #expect(try #require(firstAction(answering: false)) == (30, .endHelper))
  }

  @Test mutating func `a call that waits for no finger is cancelled before the helper is ended`() throws {
    watchdog.searchEnded()
    watchdog.started(.listStorage, numbered: 1)
    #expect(try #require(firstAction(answering: true)) == (10, .cancel(call: 1)))
    watchdog.cancelled(1)
    watchdog.ended(1)
    #expect(!watchdog.isNeeded && firstAction(answering: false) == nil)
  }

  @Test mutating func `a helper with no call is watched from a request for a missing reader until it answers`() throws {
    watchdog.searchEnded()
    watchdog.expectSignOfLife()
    #expect(watchdog.isNeeded && watchdog.secondPassed(withPingAnswered: true).isEmpty && !watchdog.isNeeded)
    watchdog.expectSignOfLife()
    #expect(try #require(firstAction(answering: false)) == (120, .endHelper))
  }
}
