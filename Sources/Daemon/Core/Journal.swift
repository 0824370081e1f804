import WhorlSystem
import WhorlWire

enum Verdict: Equatable {
  case success
  case refused(Cause)

  init(_ refusal: Refusal?) { self = refusal.map { .refused($0.cause) } ?? .success }
}

/// The daemon's log. A message with no topic, such as a success, is always written. Of the messages that repeat a
/// topic, the first ten are written, and then one every ten minutes.
@Daemon package final class Journal {
  private struct Repeats {
    var count = 0
    var skipped = 0
    var lastSeen: Duration
    var lastWritten: Duration
  }

  package let problems: RecentProblems
  private let clock: any DaemonClock
  private let output: @Daemon (LogEntry) -> Void
  private var topics: [String: Repeats] = [:]

  init(clock: any DaemonClock, write: @escaping @Daemon (LogEntry) -> Void) {
    self.clock = clock
    output = write
    problems = RecentProblems(clock: clock)
  }

  /// `topic` says what counts as a repeat. It must hold nothing that a client can vary at will.
  package func note(_ level: LogEntry.Level, _ message: String, topic: String? = nil, fields: [String: String] = [:]) {
    guard let topic else { return output(LogEntry(level, message, fields: fields)) }
    let now = clock.now.sinceBoot
    if topics.count > 1000 { topics = topics.filter { now - $0.value.lastSeen < .seconds(120) } }
    var repeats = topics[topic] ?? Repeats(lastSeen: now, lastWritten: now)
    if now - repeats.lastSeen >= .seconds(120) { repeats.count = 0 }
    repeats.count += 1
    repeats.lastSeen = now
    if repeats.count <= 10 || now - repeats.lastWritten >= .seconds(600) {
      let skipped = repeats.skipped > 0 ? " (\(repeats.skipped) repeats not logged)" : ""
      output(LogEntry(level, message + skipped, fields: fields))
      repeats.skipped = 0
      repeats.lastWritten = now
    } else {
      repeats.skipped += 1
    }
    topics[topic] = repeats
  }

  /// Logs how a factor or a whole request has ended. A nil refusal is a success.
  package func verdict(_ action: String, in exchange: Exchange, _ refusal: Refusal?) {
    exchange.lastVerdict = Verdict(refusal)
    let invoker = exchange.caller.invoker
    guard let refusal else {
      // The success of `whorl lock` is rate-limited too. It takes no proof, so a program could flood the log with it.
      return log(.info, action, "success", in: exchange, topic: action == "lock" ? "lock \(invoker)" : nil)
    }
    if refusal.outcome == .notAvailable { problems.add("\(action): \(refusal.cause)", for: invoker) }
    let advice = refusal.outcome == .lockout ? " To lift the lock, run: whorl unlock" : ""
    log(
      .notice, action, "\(refusal.outcome)", in: exchange, detail: ": " + refusal.message + advice,
      topic: "\(action) \(invoker) \(refusal.cause)")
  }

  func miss(in exchange: Exchange) { log(.notice, "finger", "miss", in: exchange, topic: nil) }

  private func log(
    _ level: LogEntry.Level, _ action: String, _ outcome: String, in exchange: Exchange, detail: String = "",
    topic: String?
  ) {
    let caller = exchange.caller
    let summary = exchange.job.label.summary
    let purpose = exchange.purpose
    let requester = purpose.pid == caller.peer.pid ? "" : " for=" + purpose.program.printable(limit: 300).shellWord
    let claim = exchange.job.label.claim
    let detail = requester + (claim.isEmpty ? "" : " says=" + claim.shellWord) + detail
    // Write the entry on a later turn of the loop, so that the reply to the waiting user is sent first.
    Loop.post { [self] in write(level, action, outcome, by: caller, operation: summary, detail: detail, topic: topic) }
  }

  /// Values that a client can choose are quoted, so that they cannot be mistaken for another field of the line.
  private func write(
    _ level: LogEntry.Level, _ action: String, _ outcome: String, by caller: Caller, operation: String, detail: String,
    topic: String?
  ) {
    let service = caller.service.isEmpty ? "-" : caller.service.printable(limit: 64)
    let operation = operation.printable(limit: 300)
    let program = caller.flatpakID.map { "flatpak:" + $0 } ?? caller.program.printable(limit: 300)
    let line =
      "\(action): \(outcome) user=\(caller.user) program=\(program.shellWord) pid=\(caller.peer.pid)"
      + " service=\(caller.door == .bus ? service : service.shellWord) operation=\(operation.shellWord)"
    let fields = [
      "WHORL_ACTION": action, "WHORL_OUTCOME": outcome, "WHORL_USER": caller.user, "WHORL_PROGRAM": program,
      "WHORL_PID": String(caller.peer.pid), "WHORL_SERVICE": service, "WHORL_OPERATION": operation,
    ]
    note(level, line + detail, topic: topic, fields: fields)
  }
}
