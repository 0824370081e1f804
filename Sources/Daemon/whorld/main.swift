import WhorlCSystem
import WhorlSocket
import WhorlSystem
import WhorlWire

private func parseCommandLine() -> Options {
  do {
    let arguments = try Arguments(Array(CommandLine.arguments.dropFirst()), known: Options.known)
    guard !arguments.has("help"), !arguments.has("version") else {
      printOutput(arguments.has("help") ? Options.help : "whorld \(version)")
      exit(0)
    }
    return try Options(arguments)
  } catch {
    printError("whorld: " + error.message)
    exit(2)
  }
}

/// Keeps passwords and secrets out of core dumps and swap, and makes room for every user's connections.
private func hardenProcess() {
  umask(0o077)
  whorl_forbid_dumps()
  whorl_ignore_signal(SIGPIPE)
  var limit = rlimit()
  // Under a finite limit, locking all future memory would make allocations fail. Secrets lock their own pages anyway.
  if getrlimit(.init(__RLIMIT_MEMLOCK.rawValue), &limit) == 0, limit.rlim_cur == .max { whorl_lock_memory() }
  if getrlimit(.init(RLIMIT_NOFILE.rawValue), &limit) == 0 {
    limit.rlim_cur = max(limit.rlim_cur, min(limit.rlim_max, 16384))
    setrlimit(.init(RLIMIT_NOFILE.rawValue), &limit)
  }
}

/// All changes to the environment come before the first thread.
private func prepareEnvironment(_ options: Options) throws(Refusal) {
  setenv("GIO_USE_VFS", "local", 1)
  guard options.simulates else { return }
  do { try Files.makeFolder(options.simulatorSocket.parentFolder, synced: false) } catch { throw error.refusal }
}

private func run() -> Never {
  useLocale()
  let options = parseCommandLine()
  hardenProcess()
  var signals = sigset_t()
  for number in [SIGHUP, SIGINT, SIGTERM] { sigaddset(&signals, number) }
  pthread_sigmask(SIG_BLOCK, &signals, nil)

  let inherited = ServiceManager.takeListeningSocket()
  let listener: Descriptor
  do {
    if let inherited { listener = inherited } else { listener = try SocketDoor.bind(options.socket) }
    try prepareEnvironment(options)
  } catch {
    printError("whorld: " + tr("Cannot listen on %1.", error.detail))
    exit(1)
  }

  let service = Loop.sync { Service(options, listener: listener) }
  var number: Int32 = 0
  while sigwait(&signals, &number) == 0, number == SIGHUP { Loop.post(service.reload) }

  if inherited == nil { unlink(options.socket) }
  let stopped = Doorbell()
  Loop.spawn {
    await service.stop()
    stopped.ring()
  }
  _ = waitForInput(on: [stopped.descriptor.number], until: Deadline(in: 5000))
  _exit(0)
}

run()
