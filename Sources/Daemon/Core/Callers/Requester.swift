import WhorlSystem

/// The program that a dialog names as the one that asks. No decision rests on it.
struct Requester {
  let executable: Executable
  /// See the fields of `Purpose` that have these names.
  var isInstalled = false
  var flatpakID: String?
  var isThroughAgent = false
}

/// Looks behind `whorl` and whorl-agent, which ask on behalf of other programs.
///
/// A file's name counts only if root has installed the file. Otherwise a program could name itself `sh`, and have the
/// dialog show its parent instead.
@Daemon struct RequesterSearch {
  /// These are never named, if the program that ran them can be.
  private static let launchers = ["whorl", "sh", "dash", "bash", "zsh", "fish", "ksh", "mksh", "tcsh", "busybox"]
  /// These are named when a shell has run them. When an app has, such as an editor, that app is named.
  private static let tools = ["ssh", "ssh-keygen", "git", "git-remote-http", "git-remote-https"]

  private let processes: any ProcessTable

  init(in processes: any ProcessTable) { self.processes = processes }

  func requester(behind caller: Caller) async -> Requester {
    let own = Executable(pid: caller.peer.pid, path: caller.program)
    let isInstalled = await processes.isInstalledByRoot(own)
    let isAgent = isInstalled && own.fileName == "whorl-agent"
    let served = isAgent ? caller.locationHints.servedProcess : nil

    var found: Requester?
    if served != nil || own.fileName == "whorl" { found = await program(behind: served ?? own.pid) }
    var requester = found ?? Requester(executable: own, isInstalled: isInstalled)
    requester.isThroughAgent = isAgent
    requester.flatpakID = caller.flatpakID
    if caller.flatpakID == nil { requester.flatpakID = try? await processes.flatpakID(of: served ?? own.pid) }
    // If the caller has ended, its pid may have gone to another process during the search.
    return caller.hasEnded ? Requester(executable: own) : requester
  }

  /// Walks up from a process, past launchers and tools. Nil for a `whorl` command that the user has typed.
  private func program(behind pid: Int32) async -> Requester? {
    guard let first = processes.state(of: pid) else { return nil }
    var process = first
    var child: ProcessState?
    var outermostTool: Requester?
    for _ in 0..<16 {
      guard let program = try? await processes.executable(of: process.pid) else { break }
      let isInstalled = await processes.isInstalledByRoot(program)
      if isInstalled, Self.tools.contains(program.fileName) {
        outermostTool = Requester(executable: program)
      } else if isInstalled, Self.launchers.contains(program.fileName) || program.fileName == "systemd" {
        if outermostTool != nil { break }
      } else {
        return Requester(executable: program, isInstalled: isInstalled && hasStarted(child, process))
      }
      guard let parent = starter(of: process, inCommandOf: first) else { break }
      child = process
      process = parent
    }
    return outermostTool
  }

  /// The parent, unless that is only the user's terminal or init.
  private func starter(of process: ProcessState, inCommandOf first: ProcessState) -> ProcessState? {
    // An interactive shell gives each command a process group of its own.
    let isInteractive = process.terminal != nil && process.group != first.group
    guard !isInteractive, process.parent > 1, let parent = processes.state(of: process.parent) else { return nil }
    // Beyond the outermost process on a terminal is only the program that draws that terminal.
    return process.terminal == nil || parent.terminalPath == process.terminalPath ? parent : nil
  }

  /// Whether the parent was running its present program when it started the child. A script could start a request, and
  /// then exec a browser to borrow its name. exec ends all other threads, so one that is older than the child rules that
  /// out. Every desktop app has such threads.
  private func hasStarted(_ child: ProcessState?, _ parent: ProcessState) -> Bool {
    child.map { processes.hasThread(parent.pid, olderThan: $0.startTime) } ?? false
  }
}
