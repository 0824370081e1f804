import WhorlCSystem
import WhorlInspector
import WhorlSystem
import WhorlWire

// whorl-inspect answers whorld's few questions about other processes, so that whorld needs no CAP_SYS_PTRACE. whorld
// is at the other end of its standard input, and this process exits when whorld hangs up.

/// A question can block for ever on one process. With this many unanswered, the helper exits and whorld starts another.
private let mostOpenQuestions = 512

private func serve() throws(Refusal) -> Never {
  let channel = Channel(Descriptor(owning: STDIN_FILENO), locksMemory: false)
  let slowAnswers = Mailbox<InspectionAnswer>()
  var openQuestions = 0
  func send(_ answer: InspectionAnswer) { channel.send(answer, until: Deadline(in: 60_000)) }
  while true {
    while let request: InspectionRequest = try channel.receive() {
      if case .executable = request.inspection {
        send(request.answer())
      } else {
        // Answer on a thread of its own, because this inspection may block, and must not hold up another user's.
        openQuestions += 1
        if openQuestions > mostOpenQuestions { _exit(1) }
        startThread { slowAnswers.post(request.answer()) }
      }
    }
    while let answer = slowAnswers.take() {
      openQuestions -= 1
      send(answer)
    }
    _ = waitForInput(on: [STDIN_FILENO, slowAnswers.descriptor], until: nil)
  }
}

guard Peer(ofSocket: STDIN_FILENO) != nil else {
  printError("whorl-inspect: " + tr("whorld runs this program. See: man whorld"))
  exit(2)
}
whorl_forbid_dumps()
whorl_die_with_parent()
// Ignore Ctrl-C at whorld's terminal, which reaches this process too. whorld may still have a request to finish.
whorl_ignore_signal(SIGINT)
do { try serve() } catch { _exit(error.cause == .noDaemon ? 0 : 1) }
