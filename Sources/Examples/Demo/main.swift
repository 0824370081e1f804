import PAMApplication
import WhorlCSystem
import WhorlSystem
import WhorlWire

// `make demo`: the real daemon, CLI, PAM module and libpam, with a simulated reader. It changes nothing on the system.

struct Demo {
  let stage: Stage
  let isInteractive = isatty(STDIN_FILENO) == 1 && Terminal() != nil

  func run() throws {
    say("1. Enrol a finger: whorl enroll")
    let status = try stage.enroll { line in
      printOutput("   " + line)
      if line.hasPrefix("Touch") || line.hasSuffix("again.") { touch("match") }
    }
    try expect(status == 0, "the enrolment failed")

    say("2. The enrolled finger gets in.")
    try authenticate(touches: ["match"], expecting: true)
    say("3. Another finger misses; the enrolled one then gets in.")
    try authenticate(touches: ["miss", "match"], expecting: true)
    say("4. Five misses in a row lock the fingerprint, and a wrong password does not help.")
    try authenticate(touches: ["miss", "miss", "miss"], password: "guess", expecting: false)
    try authenticate(touches: ["miss", "miss"], password: "guess", expecting: false)
    try expect(stage.whorl("verify").status == 4, "the fingerprint is not locked")
    say("5. The password gets in, and lifts the lock.")
    try authenticate(touches: [], password: Stage.password, expecting: true)
    let deadline = Deadline(in: 5000)
    while stage.whorl("status", "--json").output.words.contains("false,"), !deadline.hasPassed { usleep(20_000) }
    say("6. The finger works again.")
    try authenticate(touches: ["match"], expecting: true)
    say("All went as it should.")
  }

  private func authenticate(touches: [String], password: String? = nil, expecting success: Bool) throws {
    var touches = touches[...]
    var typed: String? = nil
    var wasAsked: Bool = false
    let transaction = Transaction(service: "demo", user: Stage.user, folder: stage.folder + "/pam") { message in
      switch message {
      case .info(let text), .error(let text):
        printOutput("   " + text)
        if let next = touches.popFirst() { touch(next) }
        return nil
      case .prompt(let text):
        // Give the same answer to a second prompt. Unlike pam_unix, pam_matrix asks even if it was handed the password.
        if !wasAsked, let password { typed = type(password, at: text) }
        wasAsked = true
        return typed
      }
    }
    guard let status = transaction?.authenticate() else { throw DemoError("libpam could not load the stack") }
    printOutput("   => " + Transaction.name(of: status))
    try expect(
      (status == 0) == success && touches.isEmpty && wasAsked == (password != nil), "that was not the expected result")
  }

  private func touch(_ action: String) {
    let finger = action == "match" ? "the right finger" : "a wrong finger"
    printOutput(
      isInteractive ? "   [press Enter to touch with \(finger)]" : "   [\(finger)]",
      terminator: isInteractive ? "" : "\n")
    if isInteractive { _ = readLine() }
    stage.whorl("sim", action)
  }

  private func type(_ password: String, at prompt: String) -> String {
    printOutput(
      "   \(prompt)[" + (isInteractive ? "press Enter to type “\(password)”]" : "types “\(password)”]\n"),
      terminator: "")
    if isInteractive { _ = readLine() }
    return password
  }

  private func say(_ heading: String) { printOutput("\n" + heading) }

  private func expect(_ condition: Bool, _ failure: String) throws { if !condition { throw DemoError(failure) } }
}

do {
  let stage = try Stage()
  defer { stage.strike() }
  do { try Demo(stage: stage).run() } catch {
    printError("\nwhorld's log:\n" + stage.log)
    throw error
  }
} catch {
  printError("The demo failed: " + ((error as? DemoError)?.message ?? "\(error)"))
  exit(1)
}
