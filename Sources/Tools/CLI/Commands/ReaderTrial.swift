import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// `whorl report --trial`: leads a reader's owner through the things that an emulator cannot prove. The results are not
/// translated, since they are for the manual's table.
struct ReaderTrial {
  private let call: Invocation
  private let terminal: Terminal

  init(_ call: Invocation) throws {
    guard let terminal = Terminal() else { throw UsageError(tr("The trial needs a terminal.")) }
    self.call = call
    self.terminal = terminal
  }

  /// Returns each step's name with its result. A step that fails does not end the trial, since that is news too.
  func run() throws -> [(step: String, result: String)] {
    let status = try call.connect().status()
    guard let reader = status.reader else { throw Refusal(.noReader) }
    if let obstacle = status.biometrics, obstacle.outcome != .notEnrolled { throw obstacle }
    printError(tr("This takes about five minutes. The reader: %1", reader.printable()))

    let enrolment = try status.biometrics == nil ? "done earlier" : result(of: enrol)
    guard try call.connect().status().biometrics == nil else { return [("enrolling", enrolment)] }
    return [
      ("enrolling", enrolment), ("a match", try result(of: match)), ("a miss", try result(of: miss)),
      ("a held finger", try result(of: hold)), ("sleep", try result(of: sleep)),
    ]
  }

  private func result(of step: () throws -> String) throws -> String {
    printError("")
    do { return try step() } catch let refusal as Refusal where refusal.cause != .userCancel {
      printError(refusal.message)
      return "FAILED (\(refusal.cause))"
    }
  }

  private func enrol() throws -> String {
    let arguments = try Arguments(call.arguments["user"].map { ["--user", $0] } ?? [], known: ["user="])
    try Command.enroll.run(Invocation(arguments: arguments, isStep: true))
    return "ok"
  }

  private func match() throws -> String {
    let misses = try missesBeforeMatch(saying: tr("Use a finger that you have enrolled."))
    return misses == 0 ? "ok" : "ok at try \(misses + 1)"
  }

  private func miss() throws -> String {
    do {
      _ = try missesBeforeMatch(saying: tr("Now use a finger that you have not enrolled."), tries: 1)
    } catch {
      guard error.cause == .triesUsed else { throw error }
      return "ok"
    }
    return "FAILED (it matched)"
  }

  private func hold() throws -> String {
    let misses = try missesBeforeMatch(
      saying: tr("Hold that wrong finger on the reader for five seconds. Then lift it, and use the right one."))
    return misses == 1 ? "ok" : "FAILED (\(misses) misses)"
  }

  private func sleep() throws -> String {
    let sleptBefore = Self.timeAsleep
    _ = try readLine(tr("Suspend the computer, wake it, and then press Enter here:"), on: terminal, hidden: false)
    return Self.timeAsleep - sleptBefore > .milliseconds(100) ? try match() : "not tried"
  }

  /// Of the kernel's two clocks, only the first runs during sleep.
  private static var timeAsleep: Duration { timeSinceBoot() - timeSinceBoot(on: CLOCK_MONOTONIC) }

  private func missesBeforeMatch(saying instruction: String, tries: Int = 3) throws(Refusal) -> Int {
    printError(instruction)
    var options = ScanOptions()
    options.tries = tries
    var misses = 0
    _ = try DaemonClient(as: Origin(user: call.user)).scan(options) { step in
      if case .miss = step { misses += 1 }
      printError(step.message)
    }
    return misses
  }
}
