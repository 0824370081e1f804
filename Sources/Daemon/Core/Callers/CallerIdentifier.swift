import WhorlSettings
import WhorlSystem
import WhorlWire

/// Makes a `Caller` for a client of the socket or the bus. The process, its user and its executable come from the
/// kernel. The PAM service and the location hints come from the client.
@Daemon package struct CallerIdentifier {
  let accounts: AccountLookups
  let processes: any ProcessTable

  /// `invoker` is the real uid that the kernel attached to the client's `hello`, or nil if it attached none.
  package func identify(onSocket peer: Peer, hold: Caller.Hold, invoker: UInt32?, from origin: Origin)
    async throws(Refusal) -> Client
  {
    let agent = invoker == 0 ? origin.agent : nil
    let invoker = agent.map(self.invoker(of:)) ?? invoker ?? .max
    let executable = try await executable(of: peer, hold)
    let account: Account?
    if origin.user.isEmpty {
      account = try await accounts.account(uid: peer.uid)
    } else {
      account = try await accounts.account(named: try validUserName(origin.user), askedBy: invoker)
    }
    guard let account else { throw Refusal(.unknownUser, origin.user.isEmpty ? "uid \(peer.uid)" : origin.user) }

    let kind = await kind(of: executable, runBy: peer, claiming: origin.service)
    var locationHints = Caller.LocationHints(pid: agent?.pid ?? peer.pid)
    locationHints.looksRemote = origin.looksRemote
    locationHints.promptsOnTerminal = !origin.isGraphical && [.program, .elevation, .other].contains(kind)
    locationHints.isGraphical = origin.isGraphical
    locationHints.claimedSeat = origin.seat
    locationHints.servedProcess = origin.servedProcess
    var caller = Caller(
      door: .socket, user: try validUserName(account.name), uid: account.uid, peer: peer, invoker: invoker,
      program: executable.path, service: origin.service, kind: kind, locationHints: locationHints)
    caller.hold = hold
    caller.lockerServices = Array(origin.lockerServices.prefix(8))
    return Client(caller, account: account)
  }

  /// A caller of Whorl's own interface on the bus. It is a program that asks about its own user, and whose prompt
  /// whorl-agent shows.
  package func identify(program peer: Peer, hold: Caller.Hold) async throws(Refusal) -> Client {
    // The bus may know only the pid of whoever connected, which can have gone to another user's process since.
    guard peer.uid == 0 || processes.realUID(of: peer.pid) == peer.uid else { throw Refusal(.unknownCaller) }
    let flatpakID = try await processes.flatpakID(of: peer.pid)
    var origin = Origin()
    origin.looksRemote = await processes.wasStartedOverSSH(peer.pid)
    // The agent prompts on the caller's terminal if it has one and no display. A background job then gets no reader.
    origin.isGraphical = flatpakID != nil || processes.state(of: peer.pid)?.terminal == nil
    if !origin.isGraphical { origin.isGraphical = await processes.namesDisplay(inEnvironmentOf: peer.pid) }
    let client = try await identify(onSocket: peer, hold: hold, invoker: invoker(of: peer), from: origin)
    // If the caller has ended, those facts may be about another process, which is not confined.
    guard !hold.hasEnded else { throw Refusal(.unknownCaller) }
    var caller = client.caller
    caller.flatpakID = flatpakID
    return Client(caller, account: client.account)
  }

  /// An empty `user` is the caller's own. As in fprintd, any other need not have an account.
  package func identify(onBus peer: Peer, hold: Caller.Hold, as user: String, polkit: any PolkitAuthority)
    async throws(Refusal) -> Client
  {
    var invoker = invoker(of: peer)
    // The real uid may be that of a later process with the same pid.
    if peer.uid == 0, hold.hasEnded { invoker = .max }
    let executable = try await executable(of: peer, hold)
    let account: Account?
    if user.isEmpty {
      account = try await accounts.account(uid: peer.uid)
    } else {
      account = try await accounts.account(named: try validUserName(user), askedBy: invoker)
    }

    // The bus names no PAM service, so a setuid host gets the kind that is allowed least.
    var kind = invoker == peer.uid ? await kindOfInstalled(executable) : .polkit
    if HostKind(fileName: executable.fileName) == .passcodeCheck { kind = .passcodeCheck }
    var locationHints = Caller.LocationHints(pid: peer.pid)
    if invoker == 0 { locationHints.claimedSeat = SeatState.readerSeat }
    var caller = Caller(
      door: .bus, user: try validUserName(account?.name ?? user), uid: account?.uid, peer: peer, invoker: invoker,
      program: executable.path, service: "(bus)", kind: kind, locationHints: locationHints)
    caller.hold = hold
    return Client(caller, account: account, polkit: polkit)
  }

  package func processGroup(of caller: Caller) -> Int32? { processes.watch(caller)()?.group }

  private func executable(of peer: Peer, _ hold: Caller.Hold) async throws(Refusal) -> Executable {
    let found = try await processes.executable(of: peer.pid)
    return hold.hasEnded ? Executable(pid: peer.pid, path: nil) : found
  }

  private func kind(of executable: Executable, runBy peer: Peer, claiming service: String) async -> HostKind {
    if HostKind(fileName: executable.fileName) == .passcodeCheck { return .passcodeCheck }
    let claimed = HostKind(service: service)
    let isBorrowed = peer.uid != 0 && [.login, .elevation, .polkit].contains(claimed)
    guard claimed == .other || isBorrowed else { return claimed }
    // Lockers borrow other programs' services, as hyprlock does su's. So do servers, as KDE's RDP server does login's.
    if await kindOfInstalled(executable) == .locker { return .locker }
    return claimed == .login ? .other : claimed
  }

  /// Anybody can give a file any name, so the name counts only for a file that root has installed.
  private func kindOfInstalled(_ executable: Executable) async -> HostKind {
    let kind = HostKind(fileName: executable.fileName)
    guard kind != .other, await processes.isInstalledByRoot(executable) else { return .other }
    return kind
  }

  /// The user behind a process that may be setuid, such as pkexec. Root with no pid is outside the daemon's PID
  /// namespace, where none of the daemon's users can start anything.
  private func invoker(of peer: Peer) -> UInt32 {
    peer.uid == 0 && peer.pid > 0 ? processes.realUID(of: peer.pid) ?? .max : peer.uid
  }
}
