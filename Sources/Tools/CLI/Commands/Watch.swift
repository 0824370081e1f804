import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var watch: Command {
    Command(
      name: "watch", summary: tr("Print a line whenever a scan of yours starts or ends."), options: [.user, .json]
    ) { call in
      // Fail at once if the daemon is not running at the start. If it restarts later, `ScanFeed` waits for it.
      _ = try call.connect()
      exitWhenOutputCloses()
      var running: [ScanNotice] = []
      var feed = ScanFeed(as: Origin(user: call.user)) { notice in
        running.removeAll { $0.id == notice.id }
        if !notice.hasEnded { running.append(notice) }
        let line = call.arguments.has("json") ? describe(notice, whileWaiting: running.last).text : line(for: notice)
        do { try Descriptor.write(Array((line + "\n").utf8), to: STDOUT_FILENO) } catch { exit(1) }
      }
      throw feed.follow()
    }
  }

  /// A status bar that restarts leaves its `whorl watch` behind. With no scan to report, that would never notice, and would
  /// keep one of the user's connections to the daemon.
  private static func exitWhenOutputCloses() {
    startThread {
      // poll reports a hang-up whichever events it is asked for.
      _ = waitForInput(on: [STDOUT_FILENO], until: nil, events: 0)
      _exit(0)
    }
  }

  private static func line(for notice: ScanNotice) -> String {
    guard notice.hasEnded else { return tr("Started:") + " " + notice.text }
    let result = notice.refusal?.message ?? tr("The finger was accepted.")
    return tr("Ended: %1 (process %2). %3", notice.purpose.programName, String(notice.purpose.pid), result)
  }

  /// Returns the JSON for a scan's start or end. A status bar shows the field `text` as it is, so that field describes
  /// `waiting`, the newest scan that is still running.
  private static func describe(_ notice: ScanNotice, whileWaiting waiting: ScanNotice?) -> JSON {
    let purpose = notice.purpose
    let outcome = notice.refusal?.outcome ?? .success
    return .object([
      "event": .string(notice.hasEnded ? "end" : "start"), "id": .number(Int(notice.id)),
      "program": .string(purpose.program), "pid": .number(Int(purpose.pid)), "service": .string(notice.service),
      "operation": .string("\(purpose.action)"), "object": .string(purpose.object), "claim": .string(purpose.claim),
      "outcome": .optional(notice.hasEnded ? "\(outcome)" : nil),
      "text": .string(waiting.map { tr("Touch for %1", $0.purpose.programName) } ?? ""),
      "tooltip": .string(waiting?.text ?? ""),
    ])
  }
}
