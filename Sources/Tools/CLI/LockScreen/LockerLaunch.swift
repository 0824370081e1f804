import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Runs a locker, and a `LockerMonitor` beside it. This process ends when the locker ends or forks, as idle daemons expect.
struct LockerLaunch {
  /// The locker's command line as the kernel gave it, since a file's name need not be UTF-8.
  private let command: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>
  private let program: String
  private let arguments: [String]
  private let warnings: [String]

  /// `program` and `arguments` must be the last words of this process's own command line.
  init(program: String, arguments: [String], warnings: [String]) {
    command = CommandLine.unsafeArgv + (Int(CommandLine.argc) - arguments.count - 1)
    self.arguments = arguments
    self.program = program
    self.warnings = warnings
  }

  /// Runs the locker, and returns the status with which `whorl lock-screen` should exit.
  func run() -> Int32 {
    whorl_default_signal(SIGCHLD)
    guard let known = KnownLocker(program: program) else {
      return becomeUnopenedLocker(
        because: tr(
          "%1 is not a locker that Whorl can open, so a touch alone will not unlock it. These are, when they are named directly: %2.",
          program, KnownLocker.names.joined(separator: ", ")))
    }
    let stacks = LockerStacks(ofLocker: known.name, arguments: arguments)
    guard stacks.takeFingerAlone else {
      return becomeUnopenedLocker(
        because: tr(
          "A finger alone does not open the PAM stack of %1, so a touch alone will not unlock it.", known.name))
    }
    whorl_adopt_orphans()
    guard let first = spawn() else { return becomeLocker() }
    detach(printing: warnings)

    let monitor = waitUntilOpenable(first.pid, as: known).flatMap { startMonitor(of: $0, known, stacks) }
    let status = first.wait()
    switch monitor?.wait() {
    case LockerMonitor.openedByMatch: return 0
    case LockerMonitor.endedOtherwise, nil: break
    // The monitor has been killed, so clear logind's LockedHint in its place.
    default: LoginSession.setLockedHint(false)
    }
    if status == 0, let forked = waitForFork(of: known) { _ = startMonitor(of: forked, known, stacks) }
    return status
  }

  // MARK: Starting the locker

  /// Starts the locker in a process group of its own, so that a signal for this command's group does not end it.
  private func spawn() -> Subprocess? {
    var attributes = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    setenv(lockScreenVariable, "1", 1)
    defer {
      unsetenv(lockScreenVariable)
      posix_spawnattr_destroy(&attributes)
    }
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETPGROUP))
    var pid = pid_t()
    return posix_spawnp(&pid, program, nil, &attributes, command, whorl_environ()) == 0 ? Subprocess(pid: pid) : nil
  }

  /// Runs a locker that Whorl will not unlock, by replacing this process with it. A wrapper process must not stay: a
  /// console's locker survives Ctrl-C, but the wrapper would not, and the shell would then take the terminal back.
  private func becomeUnopenedLocker(because warning: String) -> Int32 {
    let locker = getpid()
    let child = whorl_fork()
    if child == 0 {
      detach(printing: warnings + [warning])
      // The second fork keeps the monitor from being the locker's child.
      guard let held = HeldProcess(locker), whorl_fork() == 0 else { _exit(0) }
      _exit(LockerMonitor(locker: held, opening: nil).run())
    }
    if child > 0 { Subprocess(pid: child).wait() }
    return becomeLocker()
  }

  /// Replaces this process with the locker. Returns only if that fails, with the status that a shell would give.
  private func becomeLocker() -> Int32 {
    execvp(program, command)
    let error = Errno.last
    printError("whorl: " + tr("The screen is not locked, because %1 cannot be run: %2.", program, error.text))
    return error.code == ENOENT ? 127 : 126
  }

  /// Closes the descriptors that this process has inherited, except standard error, and prints the warnings. A locker
  /// reports that it has locked by closing a descriptor, such as `XSS_SLEEP_LOCK_FD`, and a copy that stayed open here
  /// would hide that.
  private func detach(printing warnings: [String]) {
    closefrom(STDERR_FILENO + 1)
    let nothing = whorl_open("/dev/null", O_RDWR, 0)
    for number in [STDIN_FILENO, STDOUT_FILENO] { dup2(nothing, number) }
    whorl_ignore_signal(SIGPIPE)
    for warning in warnings { printError("whorl: " + warning) }
  }

  // MARK: Following a known locker

  /// Waits until the locker is ready for its unlock signal. Returns nil if the process ends first.
  private func waitUntilOpenable(_ pid: pid_t, as known: KnownLocker) -> HeldProcess? {
    guard let process = HeldProcess(pid) else { return nil }
    let usualStart = Deadline(in: 5000)
    while !process.ends(within: usualStart.hasPassed ? 500 : 10) {
      if known.canBeOpened(in: pid) { return process }
    }
    return nil
  }

  /// Finds the process that holds the lock after a locker has forked and its first process has exited. The remaining
  /// processes have become this one's children. The locker's helpers are among them, but never pass `canBeOpened`.
  private func waitForFork(of known: KnownLocker) -> HeldProcess? {
    let limit = Deadline(in: 2000)
    while !limit.hasPassed {
      let children = (Files.text("/proc/thread-self/children") ?? "").words.compactMap { pid_t($0) }
      guard children.contains(where: known.isRun) else { return nil }
      if let locker = children.first(where: known.canBeOpened) { return HeldProcess(locker) }
      usleep(2000)
    }
    return nil
  }

  private func startMonitor(of locker: HeldProcess, _ known: KnownLocker, _ stacks: LockerStacks) -> Subprocess? {
    let pid = whorl_fork()
    if pid == 0 { _exit(LockerMonitor(locker: locker, opening: (known.openingSignal, stacks)).run()) }
    return pid > 0 ? Subprocess(pid: pid) : nil
  }
}
