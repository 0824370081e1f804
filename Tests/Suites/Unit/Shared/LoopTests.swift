import Testing
import WhorlSystem

struct LoopTests {
  /// If the reply that ends a scan overtook the scan's events, its miss or its match would be lost.
  @Test func `a reply comes after what its thread has posted, however soon it comes`() {
    let heard = Loop.wait { () -> [String] in
      let log = Log()
      let ending: String = await Loop.awaitReply { reply in
        let hasReplied = Mailbox<Void>()
        startThread {
          Loop.post { log.lines.append("event") }
          reply("ending")
          hasReplied.post(())
        }
        hasReplied.wait()
      }
      return log.lines + [ending]
    }
    #expect(heard == ["event", "ending"])
  }

  /// If the timer overtook a queued finger event, the lift check would conclude that the reader is clear.
  @Test func `a timer fires after what was posted before it came due, however late the loop is`() {
    let hasFired = Mailbox<Void>()
    let log = Loop.sync { Log() }
    let timer = Loop.sync {
      let hasPosted = Mailbox<Void>()
      startThread {
        Loop.post { log.lines.append("event") }
        hasPosted.post(())
      }
      hasPosted.wait()
      return Loop.Timer(after: .zero) {
        log.lines.append("timer")
        hasFired.post(())
      }
    }
    withExtendedLifetime(timer) { hasFired.wait() }
    #expect(Loop.sync { log.lines } == ["event", "timer"])
  }
}

@Daemon private final class Log { var lines: [String] = [] }
