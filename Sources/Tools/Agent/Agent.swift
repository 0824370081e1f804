import WhorlCSystem
import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// whorl-agent: the user's side of signing. It holds no key and has no privilege; whorld decides every request.
package enum Agent {
  private static var help: String {
    tr("Usage: whorl-agent [--ssh-socket PATH]") + "\n"
      + tr("Offer Whorl's keys to ssh, git and browsers, and show what a touch is for.")
      + "\n\n" + table([("--ssh-socket PATH", tr("where ssh connects (%1)", "$XDG_RUNTIME_DIR/" + agentSocketName))])
  }

  package static func main() -> Never {
    useLocale()
    umask(0o077)
    whorl_ignore_signal(SIGPIPE)
    // Forbid core dumps: passwords pass through this process, as do the keys that ssh-add gives to the previous agent.
    whorl_forbid_dumps()
    allowManyDescriptors()
    var signals = sigset_t()
    for number in [SIGHUP, SIGINT, SIGTERM] { sigaddset(&signals, number) }
    pthread_sigmask(SIG_BLOCK, &signals, nil)

    let path = socketPath()
    let desktop = Loop.sync { Desktop() }
    do {
      try SSHServer(at: path, desktop: desktop).start()
    } catch {
      fail(tr("Cannot listen on %1.", error.text), code: 1)
    }
    Loop.sync {
      ScanAlerts(on: desktop).start()
      RelayLink(on: desktop).start()
    }

    var number: Int32 = 0
    sigwait(&signals, &number)
    unlink(path)
    PromptedRequest.cancelAll()
    SpareAgent.stop()
    _exit(0)
  }

  /// Each waiting client takes several descriptors, and the usual limit of 1,024 is there only for programs that use select.
  private static func allowManyDescriptors() {
    let resource = Int32(RLIMIT_NOFILE.rawValue)
    var limit = rlimit()
    getrlimit(resource, &limit)
    limit.rlim_cur = max(limit.rlim_cur, min(limit.rlim_max, 32768))
    setrlimit(resource, &limit)
  }

  private static func socketPath() -> String {
    let arguments: Arguments
    do {
      arguments = try Arguments(Array(CommandLine.arguments.dropFirst()), known: ["ssh-socket=", "help", "version"])
    } catch {
      fail(error.message, code: 2)
    }
    if arguments.has("help") || arguments.has("version") {
      printOutput(arguments.has("help") ? help : "whorl-agent \(version)")
      exit(0)
    }
    if let extra = arguments.operands.first { fail(tr("Unexpected argument “%1”.", extra), code: 2) }
    guard let path = arguments["ssh-socket"] ?? runtimeFolder.map({ $0 + "/" + agentSocketName }) else {
      fail(tr("XDG_RUNTIME_DIR is not set, so --ssh-socket is needed."), code: 2)
    }
    guard !path.isEmpty else { fail(tr("%1 needs a value.", "--ssh-socket"), code: 2) }
    return path
  }

  private static func fail(_ message: String, code: Int32) -> Never {
    log(message)
    exit(code)
  }
}

var runtimeFolder: String? { environmentValue("XDG_RUNTIME_DIR") }

func log(_ message: String) { printError("whorl-agent: " + message) }
