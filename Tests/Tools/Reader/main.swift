import WhorlCSystem
import WhorlCore
import WhorlHelpers
import WhorlPresence
import WhorlReaders
import WhorlSystem
import WhorlWire

// Runs the steps named on the command line through the libfprint wrapper, for a reader that umockdev replays.
// WHORL_TEST_LAUNCHER names a program through which whorl-reader is started, to give it another libfprint.

@Daemon func run(_ steps: [String], on reader: RemoteReader) async throws {
  var print: Print?
  try await reader.open()
  for step in steps {
    var stages = 0
    var hints = 0
    var result = ""
    let count: @Daemon (ReaderEvent) -> Void = { event in
      switch event {
      case .stagePassed: stages += 1
      case .hint: hints += 1
      case .matched: result = "match"
      case .missed: result = "miss"
      default: break
      }
    }
    switch (step, print) {
    case ("clear", _): try await reader.clearStorage()
    case ("enroll", _), ("left-index", _), ("right-index", _):
      do throws(ReaderError) {
        let new = try await reader.enroll(
          step == "left-index" ? .leftIndex : .rightIndex, of: step == "enroll" ? "alice" : "nobody", events: count)
        print = print ?? new
        result = "\(stages) stages, \(hints) hints"
      } catch {
        guard case .failed(let refusal) = error, refusal.cause == .duplicateFinger else { throw error }
        result = "duplicate"
      }
    case ("list", _):
      let stored = try await reader.storedPrints().map { print?.isSame(as: $0) == true ? "ours" : "other" }
      result = stored.isEmpty ? "none" : stored.joined(separator: " ")
    case ("scan", _): try await reader.scan(against: [], identifying: true, events: count)
    case ("verify", let print?), ("identify", let print?):
      try await reader.scan(against: [print], identifying: step == "identify", events: count)
    case ("delete", let print?): try await reader.delete(print)
    default: result = "out of order"
    }
    printOutput("\(step): \(result.isEmpty ? "ok" : result)")
  }
  try await reader.close()
}

Loop.spawn {
  let found = Condition()
  var readers: [RemoteReader]?
  let launcher = environmentValue("WHORL_TEST_LAUNCHER").map { [$0] } ?? []
  let helper = launcher + [executablePath.parentFolder + "/whorl-reader", "--allow-virtual-readers"]
  let supervisor = ReaderSupervisor(starting: .spawn(helper), clock: SystemClock())
  supervisor.onChange = {
    readers = $0
    found.signal()
  }
  supervisor.startNow()
  await found.wait { readers != nil }
  do {
    for reader in supervisor.readers { try await run(Array(CommandLine.arguments.dropFirst()), on: reader) }
    _exit(supervisor.readers.count == 1 ? 0 : 1)
  } catch {
    printError("\(error)")
    _exit(1)
  }
}
Mailbox<Void>().wait()
