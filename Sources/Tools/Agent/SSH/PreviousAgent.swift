import WhorlCSystem
import WhorlSystem
import WhorlWire

/// One client's connection to the SSH agent that the user had before whorl-agent, which holds their other keys.
///
/// The connection is never reopened. A second one would lack the first one's session bindings, and the previous agent
/// would take a forwarded request for a local one.
struct PreviousAgent {
  /// Where to look for the previous agent if SSH_AUTH_SOCK names whorl-agent itself: GNOME's two sockets, Debian's
  /// and Arch's.
  private static let usualSockets = ["gcr/ssh", "keyring/ssh", "openssh_agent", "ssh-agent.socket"]

  private var stream: AgentStream?
  private let client: Descriptor

  init(for client: Descriptor, environment: [String]) {
    self.client = client
    let named = ["SSH_AUTH_SOCK", "WHORL_PREVIOUS_AGENT"].flatMap { name in
      environment.compactMap { [$0].value(of: name) }
    }
    let usual = runtimeFolder.map { folder in Self.usualSockets.map { folder + "/" + $0 } } ?? []
    stream = (named + usual).lazy.compactMap(Self.connect).first
  }

  /// Passes a request on, and returns the answer. Returns nil if there is no previous agent, or it stops answering.
  ///
  /// With `mayAskUser`, this waits for as long as the client does. Otherwise it waits 2 s, so that a frozen agent does
  /// not hold up Whorl's keys.
  mutating func pass(_ request: SecretBytes, mayAskUser: Bool) -> SecretBytes? {
    guard stream?.send(request) == true,
      let reply = try? stream?.receive(until: mayAskUser ? nil : Deadline(in: 2000), abandonedBy: client)
    else {
      if stream.take() != nil { log(tr("The previous agent has not answered, so its keys are left out.")) }
      return nil
    }
    return reply
  }

  private static func connect(to path: String) -> AgentStream? {
    guard let socket = try? Descriptor(connectingTo: path), let peer = Peer(ofSocket: socket.number),
      peer.uid == getuid(), peer.pid != getpid()
    else { return nil }
    return AgentStream(socket: socket)
  }
}
