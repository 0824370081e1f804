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
}

@Daemon private final class Log { var lines: [String] = [] }
