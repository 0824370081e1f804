import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// One run of pinentry, showing one dialog, over its Assuan protocol.
final class Pinentry {
  /// Where pinentry is, and the environment in which it finds the display.
  struct Program {
    let path: String
    let environment: [String]

    /// Fails where there is no desktop or no pinentry.
    init?(environment: [String] = Subprocess.environment) {
      let chosen = whorl_secure_getenv("WHORL_PINENTRY").map { String(cString: $0) }
      guard let path = chosen ?? (getuid() == geteuid() && environment.namesDisplay ? Subprocess.find("pinentry") : nil)
      else { return nil }
      self.path = path
      self.environment = environment
    }
  }

  enum Answer {
    case accepted(SecretBytes)
    case dismissed
    case broken
  }

  private let child: Subprocess
  private let socket: Descriptor
  private let input = SecretBytes()
  private let data = SecretBytes()
  /// How many of pinentry's replies are still to come. It sends a greeting, and then one reply for each command.
  private var repliesDue: Int

  /// `settings` pairs a command with plain text; `action` is the command that shows the dialog.
  init?(_ program: Program, settings: [(String, String)], action: String) {
    guard let (ours, theirs) = try? Descriptor.socketPair(), let nothing = try? Descriptor(open: "/dev/null", O_WRONLY),
      let child = try? Subprocess(
        [program.path], environment: program.environment,
        descriptors: [0: theirs.number, 1: theirs.number, 2: nothing.number])
    else { return nil }
    self.child = child
    socket = ours
    repliesDue = settings.count + 2
    let options = ["lc-ctype=C.UTF-8"]
    repliesDue += options.count
    let lines = options.map { "OPTION " + $0 } + settings.map { $0 + " " + Self.escaped($1) } + [action]
    let script = Array((lines.joined(separator: "\n") + "\n").utf8)
    whorl_send(socket.number, script, script.count)
  }

  /// Tests whether pinentry can show a window. One that cannot reach the display hangs, fails, or falls back to a
  /// terminal that it does not have.
  static func canOpenWindow(_ program: Program) -> Bool {
    guard let probe = Pinentry(program, settings: [], action: "GETINFO flavor") else { return false }
    let deadline = Deadline(in: 10_000)
    while !waitForInput(on: [probe.descriptor], until: deadline).isEmpty {
      guard probe.read() != nil else { continue }
      // The flavor is a name such as `gtk2`, or `gtk2:curses` after a fallback. An old pinentry answers this question
      // with an error, and is accepted.
      let flavor = String(decoding: probe.data, as: UTF8.self)
      return probe.repliesDue == 0 && !flavor.hasSuffix("curses") && !flavor.hasSuffix("tty")
    }
    return false
  }

  deinit {
    child.signal(SIGKILL)
    child.wait()
  }

  var descriptor: Int32 { socket.number }

  /// Reads pinentry's output. Call it when the descriptor is readable. Returns nil until the dialog has been answered.
  func read() -> Answer? {
    guard input.count < 65536, input.append(upTo: 4096, { WhorlCSystem.read(socket.number, $0, 4096) }) > 0 else {
      return .broken
    }
    while let end = input.firstIndex(of: 0x0A) {
      defer { input.discard(first: end + 1) }
      let line = AssuanLine(input[..<end])
      if line.keyword == "D" { data.append(contentsOf: line.payload) }
      guard line.isFinal else { continue }
      repliesDue -= 1
      guard repliesDue == 0 else { continue }
      guard line.keyword == "ERR" else { return .accepted(data) }
      return [.cancelled, .notConfirmed, .fullyCancelled].contains(line.error) ? .dismissed : .broken
    }
    return nil
  }

  /// Escapes text for Assuan, and cuts it to fit that protocol's limit of 1,000 bytes for a line.
  private static func escaped(_ text: String) -> String {
    var line = ""
    for scalar in text.unicodeScalars {
      guard line.utf8.count < 950 else { break }
      line += scalar == "%" ? "%25" : scalar == "\n" ? "%0A" : scalar == "\r" ? "%0D" : String(scalar)
    }
    return line
  }
}
