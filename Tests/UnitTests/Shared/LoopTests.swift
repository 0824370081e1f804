import Testing
import WhorlSystem

struct LoopTests {
  /// A scan that ended ahead of its events would lose its miss or its match.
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

  /// The lift check would take a finger that is still in the queue for a clear reader.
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
