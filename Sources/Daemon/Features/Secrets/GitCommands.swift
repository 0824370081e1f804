import WhorlCore
import WhorlSystem
import WhorlWire

/// Tells which git command a credential helper is working for. One command can ask for the same credential several times,
/// as a push with LFS does, or a fetch of several remotes.
@Daemon final class GitCommands {
  private struct Command {
    let number: Int
    let pid: Int32
    let process: HeldProcess
    let user: String
  }

  /// The executables that may lie between git and its helper in the tree of processes.
  private static let parts = ["whorl", "sh", "dash", "bash", "git", "git-remote-http", "git-remote-https", "git-lfs"]
  /// Each takes one of the daemon's descriptors. Past this, the oldest command asks again.
  private static let mostOfOneUser = 16

  private let processes: any ProcessTable
  private var known: [Command] = []
  private var lastNumber = 0

  init(processes: any ProcessTable) { self.processes = processes }

  /// A number that stands for the caller's git command while that runs, and never for another. Nil if git has not run it.
  func number(behind caller: Caller) async -> Int? {
    guard let git = await outermostGit(above: caller), let process = HeldProcess(git.pid),
      // The id may have gone to another process before it was held.
      processes.watch(git.pid)()?.startTime == git.startTime
    else { return nil }
    known.removeAll { $0.process.hasEnded }
    if let command = known.first(where: { $0.pid == git.pid && $0.user == caller.user }) { return command.number }

    let own = known.filter { $0.user == caller.user }
    if own.count >= Self.mostOfOneUser { known.removeAll { $0.number == own.first?.number } }
    lastNumber += 1
    known.append(Command(number: lastNumber, pid: git.pid, process: process, user: caller.user))
    return lastNumber
  }

  /// Walks up for as long as it meets only git's own parts, as root has installed them.
  private func outermostGit(above caller: Caller) async -> ProcessState? {
    var git: ProcessState?
    var next = processes.watch(caller)()
    for _ in 0..<24 {
      guard let process = next, let program = try? await processes.executable(of: process.pid),
        Self.parts.contains(program.path.lastPathComponent), await processes.isInstalledByRoot(program)
      else { break }
      if program.path.lastPathComponent == "git" { git = process }
      // A parent that is younger than its child has only inherited the real parent's id.
      next = processes.watch(process.parent)().flatMap { $0.startTime <= process.startTime ? $0 : nil }
    }
    return git
  }
}
