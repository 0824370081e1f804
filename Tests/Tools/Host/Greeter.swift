import PAMApplication
import WhorlCPAM
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// `greeter USER`: runs PAM as KDE's lock screen does, with a thread for each stack and handles that it keeps. Standard
/// input sets the order of events, a line for each: `start SERVICE`, `type PASSWORD`, or `cancel`, which sends an empty
/// answer as KDE does.
func runGreeter(for user: String) {
  let answers = Mailbox<String>()
  while let line = readLine() {
    let words = line.words
    switch words.first {
    case "start": startThread { authenticate(user, through: words[1], answers: answers) }
    case "type": answers.post(words[1])
    default: answers.post("")
    }
  }
}

private func authenticate(_ user: String, through service: String, answers: Mailbox<String>) {
  let transaction = Transaction(service: service, user: user) { message in
    switch message {
    case .info(let text), .error(let text):
      printOutput("\(service) says: \(text)")
      return nil
    case .prompt:
      printOutput("\(service) asks")
      return answers.wait()
    }
  }
  guard let transaction, let handle = transaction.handle else { return }
  let delay: @convention(c) (Int32, UInt32, UnsafeMutableRawPointer?) -> Void = { status, microseconds, _ in
    if status != PAM_SUCCESS { printOutput(microseconds > 0 ? "sleeping a while" : "not sleeping") }
  }
  pam_set_item(handle, PAM_FAIL_DELAY, unsafeBitCast(delay, to: UnsafeRawPointer.self))
  printOutput("\(service): \(Transaction.name(of: transaction.authenticate()))")
  withExtendedLifetime(transaction) { _ = waitForInput(on: [], until: nil) }
}
