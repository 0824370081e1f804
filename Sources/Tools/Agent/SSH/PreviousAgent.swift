import Synchronization
import WhorlCSystem
import WhorlSystem
import WhorlWire

/// One client's connection to the SSH agent that the user had before whorl-agent, which holds their other keys.
///
/// The connection is never reopened. A second one would lack the first one's session bindings, and the previous agent
/// would take a forwarded request for a local one.
struct PreviousAgent {
  /// Where to look for the previous agent if SSH_AUTH_SOCK names whorl-agent itself: GNOME's two sockets, Debian's,
  /// Arch's, and that of the `SpareAgent`.
  private static let usualSockets = [
    "gcr/ssh", "keyring/ssh", "openssh_agent", "ssh-agent.socket", SpareAgent.socketName,
  ]

  private enum State {
    case absent
    case connected(AgentStream)
    case lost
  }

  /// Set once the previous agent has kept a client waiting in vain. Until it answers again, others wait only a moment.
  private static let seemsHung = Atomic(false)
  private static var patience: Deadline { Deadline(in: seemsHung.load(ordering: .relaxed) ? 2000 : 60_000) }

  private var state: State
  private let client: Descriptor
  private let environment: [String]

  init(for client: Descriptor, environment: [String]) {
    self.client = client
    self.environment = environment
    let named = ["SSH_AUTH_SOCK", "WHORL_PREVIOUS_AGENT"].flatMap { name in
      environment.compactMap { [$0].value(of: name) }
    }
    let usual = runtimeFolder.map { folder in Self.usualSockets.map { folder + "/" + $0 } } ?? []
    let deadline = Self.patience
    state =
      (named + usual).lazy.compactMap { Self.connect(to: $0, until: deadline) }.first.map(State.connected) ?? .absent
    if deadline.hasPassed { Self.seemsHung.store(true, ordering: .relaxed) }
  }

  mutating func bind(_ request: SecretBytes) {
    guard case .absent = state else { return _ = pass(request, mayAskUser: false) }
    // Only ssh binds a connection. Neither it nor a server that it forwards to may start an agent here.
    state = .lost
  }

  /// Makes sure that there is an agent to take a key from `ssh-add`.
  mutating func startIfAbsent() throws(Errno) {
    guard case .absent = state else { return }
    let path = try SpareAgent.start(environment: environment)
    guard let stream = Self.connect(to: path, until: Self.patience) else { throw Errno(ECONNREFUSED) }
    state = .connected(stream)
  }

  /// Passes a request on, and returns the answer. Returns nil if there is no previous agent, or it stops answering.
  ///
  /// With `mayAskUser`, this waits for as long as the client does. Otherwise it waits for a minute, in which a locked
  /// password manager can be opened. It does not wait for an agent that a signal has stopped.
  mutating func pass(_ request: SecretBytes, mayAskUser: Bool) -> SecretBytes? {
    guard case .connected(let stream) = state else { return nil }
    let deadline = mayAskUser ? nil : Self.patience
    let longWait = Deadline(in: 15_000)
    if stream.send(request), mayAskUser || !Self.staysStopped(stream),
      let reply = try? stream.receive(until: deadline, abandonedBy: client)
    {
      Self.seemsHung.store(false, ordering: .relaxed)
      return reply
    }
    if !mayAskUser, longWait.hasPassed { Self.seemsHung.store(true, ordering: .relaxed) }
    log(tr("The previous agent has not answered, so its keys are left out."))
    state = .lost
    return nil
  }

  private static func staysStopped(_ agent: AgentStream) -> Bool {
    guard waitForInput(on: [agent.socket.number], until: Deadline(in: 2000)).isEmpty,
      let pid = Peer(ofSocket: agent.socket.number)?.pid
    else { return false }
    return (try? Files.read("/proc/\(pid)/stat")).flatMap { ProcessState(pid: pid, stat: $0[...]) }?.isStopped == true
  }

  private static func connect(to path: String, until deadline: Deadline) -> AgentStream? {
    // Try again while the agent's queue is full. GNOME's has room for five clients.
    while true {
      do throws(Errno) {
        let socket = try Descriptor(connectingTo: path)
        guard let peer = Peer(ofSocket: socket.number), peer.uid == getuid(), peer.pid != getpid() else { return nil }
        return AgentStream(socket: socket)
      } catch {
        guard error.code == EAGAIN, !deadline.hasPassed else { return nil }
        _ = waitForInput(on: [], until: Deadline(in: 10))
      }
    }
  }
}
