import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// `whorl setup`. It keeps no record: each step looks at how things are, so it can be run again at any point.
struct FirstRun {
  private let call: Invocation
  private let home: Home

  init(_ call: Invocation) throws {
    guard getuid() != 0 else {
      throw UsageError(tr("Run this as yourself, without sudo. It asks for root when it needs to."))
    }
    guard call.arguments.has("yes") || Terminal() != nil else {
      throw UsageError(tr("There is no terminal to confirm on. Add --yes to go ahead."))
    }
    self.call = call
    home = try Home()
  }

  private var offers: [any Offer] {
    [
      LockScreenOffer(home: home), KeyringOffer(call: call), SSHKeyOffer(home: home, call: call),
      GitPasswordsOffer(home: home),
      GnuPGOffer(home: home), PasskeysOffer(),
    ]
  }

  func run() throws {
    try switchOnIfNeeded()
    try makeFingerWork()
    var made: [String] = []
    var hasFailed = false
    for offer in offers {
      let changes = offer.changes
      for line in offer.leftToUser { printError("\n" + line) }
      guard !changes.isEmpty else { continue }
      // A key that was pressed before the offer showed is no answer to it.
      Terminal()?.restore(discardingInput: true)
      printError("\n" + Self.list(changes, under: offer.title))
      guard try call.ask(tr("Do that?"), byDefault: offer.isDefault) else {
        printError(tr("Left as it is."))
        continue
      }
      if try make(changes, notingIn: &made) { printError(offer.afterwards) } else { hasFailed = true }
    }
    printError("")
    if hasFailed {
      throw Failure(tr("Your finger works, but not all that you chose was done. To try again, run: whorl setup"))
    }
    let summary = Colour.green.paint(tr("All set.")) + " " + tr("To take your changes back, run: whorl setup --undo")
    call.report(.object(["changes": .strings(made)]), summary)
  }

  func undo() throws {
    let changes = offers.map(\.undoing).filter { !$0.isEmpty }
    var made: [String] = []
    if !changes.isEmpty {
      printError(Self.list(Array(changes.joined()), under: tr("This will:")))
      try call.confirm(tr("Go ahead?"))
    }
    let failures = try changes.count { try !make($0, notingIn: &made) }
    guard failures == 0 else { throw Failure(tr("Not everything was taken back.")) }
    let lines = [
      changes.isEmpty ? tr("There is nothing to take back.") : tr("Done. Some of it shows only after your next login."),
      tr("Your fingers, keys, passkeys and secrets stay. To switch Whorl off for everybody, run: sudo whorl disable"),
    ]
    call.report(.object(["changes": .strings(made)]), lines.joined(separator: "\n"))
  }

  private static func list(_ changes: [Change], under heading: String) -> String {
    var seen: Set<String> = []
    return ([heading] + changes.map { "  - " + $0.text }.filter { seen.insert($0).inserted }).joined(separator: "\n")
  }

  /// Makes one offer's changes, up to the first that fails. Returns false after a failure, which it has reported.
  private func make(_ changes: [Change], notingIn made: inout [String]) throws -> Bool {
    for change in changes {
      do { try change.make() } catch {
        if (error as? Refusal)?.cause == .userCancel { throw error }
        printError(Colour.yellow.paint(tr("That failed:"), on: STDERR_FILENO) + " " + message(for: error))
        return false
      }
      made.append(change.text)
    }
    return true
  }

  // MARK: The finger

  private func switchOnIfNeeded() throws {
    do throws(Refusal) {
      _ = try DaemonClient(as: Origin()).status()
    } catch {
      guard error.cause == .noDaemon else { throw error }
      if let reader = USBReader.plugged.first(where: \.isSupported) {
        printError(tr("Found a fingerprint reader, with the USB id %1.", reader.id))
      } else {
        // A reader on SPI shows only to the daemon, so go on. The user is asked before anything changes.
        printError(tr("No supported fingerprint reader was found on USB."))
      }
      printError(tr("Switching Whorl on takes root."))
      try runAsRoot(["enable", "--brief"] + (call.arguments.has("yes") ? ["--yes"] : []))
    }
  }

  private func makeFingerWork() throws {
    let status = try call.connect().status()
    guard let reader = status.reader else { throw Refusal(.noReader) }
    printError(tr("Reader: %1", reader))
    if status.fingers.isEmpty || status.biometrics?.outcome == .notEnrolled {
      try runStep(.enroll)
    } else if status.biometrics?.cause.isLiftedByPassword == true {
      try runStep(.unlock)
    }
    printError(tr("Now try it."))
    try runStep(.verify, ["--max-tries", "3"])
    for report in try call.connect().uses() where !report.isOn {
      printError(report.use.title + ": " + Refusal(switchedOff: report.use).message)
    }
  }

  private func runStep(_ command: Command, _ words: [String] = []) throws {
    try command.run(Invocation(arguments: Arguments(words, known: ["max-tries="]), isStep: true))
  }
}

/// Runs one of `whorl`'s own commands as root, on this terminal.
func runAsRoot(_ words: [String]) throws {
  let command = (["whorl"] + words).joined(separator: " ")
  guard let elevator = ["sudo", "doas", "run0", "pkexec"].lazy.compactMap(Subprocess.find).first else {
    throw Failure(tr("There is no sudo here. As root, run: %1", command))
  }
  let child = try? Subprocess([elevator, executablePath] + words, descriptors: [STDOUT_FILENO: STDERR_FILENO])
  guard child?.wait() == 0 else { throw Failure(tr("“%1” did not finish. It has to run as root.", command)) }
}
