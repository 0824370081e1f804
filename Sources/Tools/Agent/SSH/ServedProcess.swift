import WhorlCSystem
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// The process that has connected to the agent, as /proc shows it.
struct ServedProcess: Sendable {
  let pid: Int32
  /// The last part of the path of the process's working folder.
  let folderName: String?
  /// True if the process has SSH_CONNECTION in its environment. The daemon checks the other signs of a remote login.
  let looksRemote: Bool
  private let hasDisplay: Bool

  init(_ pid: Int32) {
    self.pid = pid
    folderName = linkTarget("/proc/\(pid)/cwd")?.lastPathComponent
    let environment = Files.text("/proc/\(pid)/environ")?.split(separator: "\0").map { String($0) }
    looksRemote = environment?.value(of: "SSH_CONNECTION") != nil
    hasDisplay = environment?.namesDisplay == true
  }

  var commandLine: [String] { Files.text("/proc/\(pid)/cmdline")?.split(separator: "\0").map(String.init) ?? [] }

  /// Returns the places where this process's user may see a prompt. The terminal is left out while ssh forwards the
  /// agent, because ssh is then reading the terminal itself.
  func promptPlaces(on desktop: Desktop, isForwarding: Bool) -> PromptPlaces {
    let state = (try? Files.read("/proc/\(pid)/stat")).flatMap { ProcessState(pid: pid, stat: $0[...]) }
    var places = PromptPlaces(desktop: desktop)
    if !isForwarding, state?.isInBackground == false { places.terminalPath = state?.terminalPath.flatMap(ifShared) }
    if case .virtualConsole = state?.terminal {
      // A desktop that was started from a text console hides that console, and its programs inherit it as their
      // terminal. So prompt on the console only if the process has no display.
      if hasDisplay { places.terminalPath = nil } else { places.userIsAtDesktop = false }
    }
    if looksRemote { places.userIsAtDesktop = false }
    return places
  }

  /// Returns `path` if it names the same terminal for the agent as for the process. In a container it may not.
  private func ifShared(_ path: String) -> String? {
    var ours = stat()
    var theirs = stat()
    guard stat(path, &ours) == 0, stat("/proc/\(pid)/root" + path, &theirs) == 0 else { return nil }
    return ours.st_dev == theirs.st_dev ? path : nil
  }
}
