import WhorlSystem

extension ProcessTable {
  /// The program that ran `whorl`, such as git or ssh-add, with the shells in between passed over. Nil for any other
  /// caller, and for a command that the user has typed.
  ///
  /// A shell is passed over only if root has installed it. Otherwise a program could name itself `sh` and have the
  /// prompt show its parent instead.
  func requester(behind caller: Caller) async -> Executable? {
    let intermediaries = ["whorl", "sh", "dash", "bash", "zsh", "fish", "ksh", "mksh", "tcsh", "busybox"]
    guard Executable(pid: caller.peer.pid, path: caller.program).fileName == "whorl",
      let own = state(of: caller.peer.pid), !caller.hasEnded
    else { return nil }
    var process = own
    for _ in 0..<16 {
      guard let program = try? await executable(of: process.pid) else { return nil }
      guard intermediaries.contains(program.fileName), await isInstalledByRoot(program) else { return program }
      // An interactive shell gives each command a process group of its own.
      let isInteractive = process.terminal != nil && process.group != own.group
      guard !isInteractive, process.parent > 1, let parent = state(of: process.parent) else { return nil }
      // Beyond the outermost shell on a terminal is only the program that draws that terminal.
      guard process.terminal == nil || parent.terminalPath == process.terminalPath else { return nil }
      process = parent
    }
    return nil
  }
}
