import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  private static var fingerNames: [String] { Finger.allCases.map(\.name) }
  private static var fingerHelp: String {
    tr(
      "FINGER is left-thumb, left-index-finger, left-middle-finger, left-ring-finger, left-little-finger, or the same with right."
    )
  }

  static var enroll: Command {
    Command(
      name: "enroll", operands: "[FINGER]", summary: tr("Add a finger, or scan one anew."),
      details: fingerHelp + "\n"
        + tr("The default is right-index-finger, or the next that is free. It takes your password."),
      options: [
        Option("reader", tr("the reader to use: its driver, its id, or part of its name"), value: "NAME"), .user, .yes,
        .json,
      ],
      words: fingerNames, operandLimit: 1
    ) { call in
      let named = try call.finger()
      let daemon = try call.connect()
      let readers = try daemon.readers(lookingInside: false)
      let reader = try ReaderPicker(readers).forEnrolment(call)
      let finger = try named ?? nextFreeFinger(on: reader ?? readers.first { !$0.isUnderShutLid }, daemon: daemon)
      var options = ScanOptions()
      options.reader = reader?.id
      var display = EnrolmentDisplay()
      defer { display.finish() }
      try changeFingers(.enroll(finger), to: tr("add a finger"), options: options, in: call, on: daemon) {
        display.show($0)
      }
      display.finish()
      call.report(
        .object(["outcome": .string("success"), "finger": .string(finger.name)]),
        Colour.green.paint(tr("Enrolled %1.", finger.name)))
    }
  }

  private static func nextFreeFinger(on reader: ReaderReport?, daemon: DaemonClient) throws -> Finger {
    let status = try daemon.status()
    let taken = status.fingers.filter { reader?.prints.contains(status.user + "/" + $0.name) ?? true }
    guard let free = Finger.inOrderOfOffer.first(where: { !taken.contains($0) }) else {
      throw UsageError(tr("Every finger is enrolled. To scan one anew, name it."))
    }
    if free != .rightIndex {
      printError(
        tr("This adds your %1. To add another, or to scan one anew, run: whorl enroll FINGER", free.spokenName))
    }
    return free
  }

  /// Enrols or deletes fingers. It lists the secrets and keys that the change would void, and on a terminal asks the
  /// user to confirm before going on.
  @discardableResult private static func changeFingers(
    _ operation: Operation, to purpose: String, options: ScanOptions = ScanOptions(), in call: Invocation,
    on daemon: DaemonClient, progress: (Progress) -> Void = { _ in }
  ) throws -> Reply {
    var options = options
    options.confirmsLosses = isatty(STDIN_FILENO) == 1 && Terminal() != nil && !call.arguments.has("yes")
    let askPassword = call.askingPassword(to: purpose)
    return try daemon.run(Request(operation, scan: options)) { event in
      if case .progress(let step) = event { progress(step) }
      if case .losses(let losses) = event { printError(losses.warning.joined(separator: "\n  ")) }
    } ask: { question throws(Refusal) in
      guard question.topic == .acceptLosses else { return try askPassword(question) }
      do { try call.confirm(question.label) } catch { throw Refusal(.userCancel) }
      return SecretBytes()
    }
  }

  static var list: Command {
    Command(name: "list", summary: tr("List the enrolled fingers."), options: [.user, .json]) { call in
      let status = try call.connect().status()
      let names = status.fingers.map(\.name)
      call.report(.object(["user": .string(status.user), "fingers": .strings(names)]), names.joined(separator: "\n"))
      for warning in status.warnings { printError(warning.printable()) }
      if names.isEmpty, !call.arguments.has("json") { printError(Refusal(.noPrints).message) }
    }
  }

  static var delete: Command {
    Command(
      name: "delete", operands: "FINGER|--all", summary: tr("Delete a finger, or all of them."),
      details: fingerHelp + "\n"
        + tr("It takes your password, and voids secrets that are tied to the current fingers."),
      options: [Option("all", tr("delete every finger")), .user, .yes, .json], words: fingerNames, operandLimit: 1
    ) { call in
      let finger = try call.finger()
      guard (finger == nil) == call.arguments.has("all") else {
        throw UsageError(tr("Name one finger, or give --all."))
      }
      // Only root is asked to confirm. Other users have to type their password, which serves as the confirmation.
      if finger == nil, getuid() == 0, Terminal() != nil { try call.confirm(tr("Delete every finger?")) }
      let reply = try changeFingers(.deleteFingers(finger), to: tr("delete fingers"), in: call, on: call.connect())
      if case .deleted(let problem?) = reply { printError(problem.leftOnSensorMessage) }
      call.report(
        .object(["outcome": .string("success"), "deleted": .string(finger?.name ?? "all")]),
        finger.map { tr("Deleted %1.", $0.name) } ?? tr("Deleted every finger."))
    }
  }

  static var verify: Command {
    Command(
      name: "verify", operands: "[FINGER]", summary: tr("Try a finger. A miss counts towards the lockout."),
      details: fingerHelp,
      options: [Option("max-tries", tr("how many misses end it (1)"), value: "N"), .user, .json], words: fingerNames,
      operandLimit: 1
    ) { call in
      var options = ScanOptions()
      guard let tries = Int(call.arguments["max-tries"] ?? "1"), tries > 0 else {
        throw UsageError(tr("--max-tries takes a number from 1 up."))
      }
      options.finger = try call.finger()
      options.tries = tries
      let finger = try call.connect().scan(options) { step in
        if case .miss(0) = step { return }
        printError(step.message)
      }
      call.report(
        .object(["outcome": .string("success"), "finger": .string(finger.name)]),
        Colour.green.paint(tr("Matched %1.", finger.name)))
    }
  }
}

/// Shows an enrolment's progress: as a bar that fills on a terminal, and otherwise as a line for each step.
private struct EnrolmentDisplay {
  private let redraws = isatty(STDERR_FILENO) == 1 && environmentValue("TERM") != "dumb"
  private var bar = ""
  private var isLineOpen = false

  mutating func show(_ progress: Progress) {
    var advice = progress.message
    switch progress {
    case .stage(let done, let total):
      let filled = min(done, total) * 20 / max(total, 1)
      let cells = String(repeating: "#", count: filled) + String(repeating: ".", count: 20 - filled)
      bar = "[" + Colour.green.paint(cells, on: STDERR_FILENO) + "] \(done)/\(total) "
      advice = done < total ? tr("Lift your finger, and touch again.") : ""
    case .hint: advice = Colour.yellow.paint(advice, on: STDERR_FILENO)
    case .ready, .paused, .miss:
      finish()
      bar = ""
      return printError(advice)
    }
    isLineOpen = redraws
    printError((redraws ? "\r\u{1B}[K" : "") + bar + advice, terminator: redraws ? "" : "\n")
  }

  mutating func finish() {
    if isLineOpen { printError("") }
    isLineOpen = false
  }
}

extension Losses {
  /// A heading, and then a line for each thing that would be lost.
  package var warning: [String] {
    let unseen = mayIncludeSecrets ? [tr("any secret with the rule biometry-current-set in the closed vault")] : []
    return [tr("A change of fingers makes these void for good:")] + enumeration(of: named, among: count) + unseen
  }
}
