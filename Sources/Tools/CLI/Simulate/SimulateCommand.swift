import WhorlCSystem
import WhorlSystem
import WhorlWire

extension Command {
  static var simulate: Command {
    Command(
      name: "simulate", operands: "-- COMMAND…",
      summary: tr("Run a program against a private daemon and a scripted user."),
      details: table(ScriptedUser.Step.allCases.map { ($0.rawValue, $0.summary) }) + "\n\n"
        + tr("Without a script, every touch matches. When a script has run out, the user cancels a call on the bus.")
        + "\n"
        + tr("The exit code is the program's."),
      options: [Option("script", tr("what the user does, such as miss,match"), value: "STEPS")], operandLimit: .max
    ) { call in
      guard !call.operands.isEmpty else { throw UsageError(tr("A command is needed. See: whorl simulate --help")) }
      let steps = try call.arguments["script"].map { script in
        try script.split { $0 == "," || $0.isWhitespace }.map { word in
          try Invocation.choose(String(word), tr("step"), from: ScriptedUser.Step.allCases.map { ($0.rawValue, $0) })
        }
      }
      exit(try runInSimulation(call.operands, steps: steps))
    }
  }

  /// Returns the program's exit status.
  private static func runInSimulation(_ command: [String], steps: [ScriptedUser.Step]?) throws -> Int32 {
    let daemon = try PrivateDaemon()
    defer { daemon.stop() }
    try daemon.start()
    try ScriptedUser(steps, at: daemon.socket).start()
    let program: Subprocess
    do { program = try Subprocess(command, environment: daemon.environment) } catch {
      throw Failure(tr("Cannot run %1: %2", command.first ?? "", error.text))
    }
    return program.wait(passingOn: endingSignals)
  }

  /// `whorl simulate` outlives these, so that it can clean up after its program.
  private static let endingSignals = [SIGINT, SIGQUIT, SIGTERM, SIGHUP]

  /// Call before the first thread is started.
  static func blockEndingSignals() {
    var signals = sigset_t()
    for number in endingSignals { sigaddset(&signals, number) }
    pthread_sigmask(SIG_BLOCK, &signals, nil)
  }
}

extension Subprocess {
  /// Waits for the child, and sends it those of `numbers` that a process sends here. They must be blocked. The terminal's
  /// own signals reach the child anyway.
  fileprivate func wait(passingOn numbers: [Int32]) -> Int32 {
    let held = HeldProcess(pid)
    startThread {
      var signals = sigset_t()
      for number in numbers { sigaddset(&signals, number) }
      var info = siginfo_t()
      while true { if sigwaitinfo(&signals, &info) > 0, info.si_code <= 0 { held?.signal(info.si_signo) } }
    }
    return wait()
  }
}
