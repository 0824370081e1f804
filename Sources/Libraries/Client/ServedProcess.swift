import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A process that whorl-agent or pinentry-whorl prompts for, as /proc shows it.
package struct ServedProcess: Sendable {
  package let pid: Int32
  /// The last part of the path of the process's working folder.
  package let folderName: String?
  /// True if the process has SSH_CONNECTION in its environment. The daemon checks the other signs of a remote login.
  package let looksRemote: Bool
  private let hasDisplay: Bool

  package init(_ pid: Int32) {
    self.pid = pid
    folderName = linkTarget("/proc/\(pid)/cwd")?.lastPathComponent
    let environment = Files.text("/proc/\(pid)/environ")?.split(separator: "\0").map { String($0) }
    looksRemote = environment?.value(of: "SSH_CONNECTION") != nil
    hasDisplay = environment?.namesDisplay == true
  }

  package var commandLine: [String] {
    Files.text("/proc/\(pid)/cmdline")?.split(separator: "\0").map(String.init) ?? []
  }

  /// The terminal on which the process is in the foreground, if its user can see that.
  package var visibleTerminal: String? {
    guard let state, !state.isInBackground else { return nil }
    // A desktop that was started from a text console hides that console, and its programs inherit it as their terminal.
    if case .virtualConsole = state.terminal, hasDisplay { return nil }
    return state.terminalPath.flatMap(ifShared)
  }

  /// False if the process is in a remote login, or on a text console.
  package var mayBeAtDesktop: Bool {
    if case .virtualConsole = state?.terminal, !hasDisplay { return false }
    return !looksRemote
  }

  private var state: ProcessState? {
    (try? Files.read("/proc/\(pid)/stat")).flatMap { ProcessState(pid: pid, stat: $0[...]) }
  }

  /// Returns `path` if it names the same terminal for this program as for the process. In a container it may not.
  private func ifShared(_ path: String) -> String? {
    var ours = stat()
    var theirs = stat()
    guard stat(path, &ours) == 0, stat("/proc/\(pid)/root" + path, &theirs) == 0 else { return nil }
    return ours.st_dev == theirs.st_dev ? path : nil
  }
}
