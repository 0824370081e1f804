import WhorlSystem
import WhorlWire

/// Finds out where a caller is, from its ancestors and from logind.
@Daemon struct CallerLocator {
  /// Besides sshd, the programs that give a remote user a terminal.
  private static let remoteShells = [
    "mosh-server", "dropbear", "etterminal", "tailscaled", "in.telnetd", "telnetd", "ttyd", "gotty", "shellinaboxd",
    "cockpit-bridge",
  ]

  private let processes: any ProcessTable
  private let sessions: (any SessionManager)?
  private let seat: SeatMonitor
  /// Limits each user's questions to logind. The bus allows the daemon only so many open calls, and one user's flood
  /// must not block those by which it learns of a screen lock.
  private let limiter = Limiter(atOnce: 4, waiting: Limits.connectionsPerUser, patience: .seconds(1))

  init(processes: any ProcessTable, sessions: (any SessionManager)?, seat: SeatMonitor) {
    self.processes = processes
    self.sessions = sessions
    self.seat = seat
  }

  /// `process` is the state of the caller's own process.
  func locate(_ caller: Caller, process: ProcessState? = nil) async -> CallerLocation {
    // The bus door limits its calls itself, and polkit has judged where its callers are.
    guard caller.door == .socket else {
      var location = await askLogind(about: caller)
      location.servesNetwork = await servesNetwork(caller, ancestors: ancestors(of: process))
      location.hasDisplay = await hasDisplay(caller, process: process)
      return location
    }
    guard await limiter.enter(String(caller.invoker)) else { return .unknown }
    defer { limiter.leave(String(caller.invoker)) }

    let ancestors = ancestors(
      of: caller.locationHints.pid == process?.pid ? process : processes.state(of: caller.locationHints.pid))
    var location = await askLogind(about: caller)
    // A process can choose its own name. That is safe here, because taking one of these names only loses it the reader.
    location.isUnderRemoteShell = ancestors.contains {
      $0.name.hasPrefix("sshd") || Self.remoteShells.contains($0.name)
    }
    location.servesNetwork = await servesNetwork(caller, ancestors: ancestors)
    location.hasDisplay = await hasDisplay(caller, process: process)
    for process in ancestors where Self.isMultiplexer(process.name) {
      guard let executable = try? await processes.executable(of: process.pid), Self.isMultiplexer(executable.fileName),
        await processes.isInstalledByRoot(executable)
      else { continue }
      location.isMultiplexed = true
    }
    return location
  }

  /// Whether a PAM host is a network server, or works for one. A server's helpers stay in its process group, which a
  /// program that a shell or a desktop has started does not. x11vnc runs the real su on a terminal of its own.
  private func servesNetwork(_ caller: Caller, ancestors: [ProcessState]) async -> Bool {
    guard let own = ancestors.first, ![.program, .polkit].contains(caller.kind) else { return false }
    // Trust a login host that names the reader's seat. LightDM can listen for VNC while it also runs that seat's
    // greeter.
    if caller.kind == .login, caller.isRoot, caller.locationHints.claimedSeat == SeatState.readerSeat { return false }
    let isRealElevation = caller.kind == .elevation && !caller.isUnknownHost
    let related = isRealElevation ? ancestors.prefix(2) : ancestors.prefix { $0.group == own.group }
    // Leave systemd out, because a user's service manager holds the listening sockets of all its services.
    return await processes.servesNetwork(anyOf: related.filter { $0.pid == own.pid || $0.name != "systemd" }.map(\.pid))
  }

  /// Whether the caller is a desktop program. It is always false unless the caller `isUnknownHost`, since no other rule
  /// needs it.
  private func hasDisplay(_ caller: Caller, process: ProcessState?) async -> Bool {
    guard caller.isUnknownHost, let process, process.terminal != .pseudo else { return false }
    return await processes.namesDisplay(inEnvironmentOf: process.pid)
  }

  func homeIsClosed(of caller: Caller) async -> Bool { await sessions?.homeIsClosed(of: caller.user) ?? false }

  private func askLogind(about caller: Caller) async -> CallerLocation {
    var location = CallerLocation()
    guard let sessions else { return location }
    do {
      location.session = try await sessions.session(of: caller.locationHints.pid)
    } catch {
      location.problem = error
    }
    location.greeter = greeter(behind: caller)
    location.homeIsClosed = await sessions.homeIsClosed(of: caller.user)
    return location
  }

  /// The session of the login screen that a display manager's helper is asking for, which is the one that is showing.
  /// It is nil for a helper that is older than that screen. Such a helper belongs to a lock screen in the background,
  /// which is asking again after a restart of the daemon.
  private func greeter(behind caller: Caller) -> String? {
    guard caller.isLoginHost, ["", SeatState.readerSeat].contains(caller.locationHints.claimedSeat),
      let showing = seat.state.activeSession, showing.isGreeter, let helper = processes.state(of: caller.peer.pid),
      helper.terminal == nil, helper.startTime >= showing.leader.flatMap(processes.state)?.startTime ?? 0
    else { return nil }
    return showing.id
  }

  /// The process and its ancestors, nearest first.
  private func ancestors(of process: ProcessState?) -> [ProcessState] {
    var line: [ProcessState] = []
    var next = process
    while let current = next, line.count < 64 {
      line.append(current)
      next = current.parent > 1 ? processes.state(of: current.parent) : nil
    }
    return line
  }

  private static func isMultiplexer(_ name: String) -> Bool {
    name.hasPrefix("tmux") || name.lowercased().hasPrefix("screen")
  }
}
