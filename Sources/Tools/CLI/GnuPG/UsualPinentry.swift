import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// The pinentry that the user would have had without Whorl.
final class UsualPinentry {
  private static let nestingMark = "WHORL_INSIDE_PINENTRY"

  let stream: AssuanStream
  private let socket: Descriptor
  private let child: Subprocess

  init(arguments: [String]) throws {
    guard environmentValue(Self.nestingMark) == nil else {
      throw Failure(tr("The usual pinentry leads back to pinentry-whorl. Correct WHORL_USUAL_PINENTRY."))
    }
    // `pinentry` may itself have been made to lead to pinentry-whorl.
    let installed = ["pinentry", "pinentry-gnome3", "pinentry-qt", "pinentry-curses"].compactMap(Subprocess.find)
    let candidates =
      [environmentValue("WHORL_USUAL_PINENTRY")].compactMap { $0?.hasPrefix("/") == true ? $0 : nil } + installed
    guard let path = candidates.first(where: { access($0, X_OK) == 0 && Files.realPath($0) != executablePath }) else {
      throw Failure(tr("No other pinentry is installed. Install one, such as pinentry-curses."))
    }
    let (ours, theirs) = try Descriptor.socketPair()
    // gpg-agent closes a prompt by a signal to this process, which has to reach the dialog.
    child = try Subprocess(
      ["setpriv", "--pdeathsig", "INT", path] + arguments,
      environment: [Self.nestingMark + "=1"] + Subprocess.environment,
      descriptors: [0: theirs.number, 1: theirs.number])
    socket = ours
    stream = AssuanStream(input: ours.number, output: ours.number)
  }

  deinit {
    shutdown(socket.number, Int32(SHUT_RDWR))
    child.wait()
  }

  /// Asks a question of Whorl's own. Nil if it got neither of the two answers. In a label, `_` marks the shortcut.
  func confirm(_ question: String, yes: String, no: String) -> Bool? {
    set([
      "SETERROR": "", "SETDESC": question, "SETOK": yes, "SETNOTOK": no, "SETCANCEL": tr("_Not Now"),
      "SETTIMEOUT": "60",
    ])
    guard let reply = replies(to: "CONFIRM").last else { return nil }
    if reply.keyword == "OK" { return true }
    if reply.error == .notConfirmed { return false }
    // GNOME's dialog has only two buttons, so it takes a second question to get a no.
    guard reply.error == .cancelled, replies(to: "GETINFO flavor").first?.text == "gnome3" else { return nil }
    set(["SETDESC": tr("Should Whorl stop asking this?"), "SETOK": tr("_Stop Asking"), "SETCANCEL": tr("_Ask Again")])
    return replies(to: "CONFIRM").last?.keyword == "OK" ? false : nil
  }

  func tell(_ message: String) {
    set(["SETERROR": "", "SETDESC": message, "SETOK": tr("OK")])
    replies(to: "MESSAGE")
  }

  func set(_ texts: [String: String]) {
    for (command, text) in texts {
      let shortened = String(decoding: text.utf8.prefix(320), as: UTF8.self)
      replies(to: command + " " + shortened.utf8.percentEncoded(keeping: " -"))
    }
  }

  @discardableResult private func replies(to command: String) -> [AssuanLine] {
    stream.send(AssuanLine(command))
    var replies: [AssuanLine] = []
    while replies.last?.isFinal != true, let reply = stream.receive() { replies.append(reply) }
    return replies
  }
}
