import Whorl
import WhorlCSystem
import WhorlClient
import WhorlCrypto
import WhorlGLib
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// Answers one SSH client: through whorld for Whorl's keys, and through the previous agent for everything else.
struct SSHSession {
  private let client: ServedProcess
  private let stream: AgentStream
  private let desktop: Desktop
  private var previous: PreviousAgent
  private var route = Route()
  /// The keys from the latest listing. A client lists the keys and then signs with one, and this saves fetching them
  /// all again.
  private var listedKeys: [KeyInfo] = []

  init(with client: ServedProcess, on socket: Descriptor, desktop: Desktop) {
    self.client = client
    self.desktop = desktop
    stream = AgentStream(socket: socket)
    previous = PreviousAgent(for: socket, environment: desktop.environment())
  }

  /// Answers requests until the client has gone.
  mutating func run() {
    do {
      while stream.send(answer(try stream.receive()) ?? AgentCode.failure.message) {}
    } catch {
      if error == .broken { stream.send(AgentCode.failure.message) }
    }
  }

  /// Returns the reply to a message, or nil if the client should get SSH_AGENT_FAILURE.
  private mutating func answer(_ message: SecretBytes) -> SecretBytes? {
    switch try? AgentRequest(message) {
    case .listKeys:
      listedKeys = ownKeys()
      let own = listedKeys.filter(\.isUsable).map { AgentKey(publicKey: $0.sshPublicKey, comment: $0.name) }
      let others = previous.pass(message, mayAskUser: false).map(AgentKey.list) ?? []
      return WireWriter(AgentCode.keyList.message).put(own + others).bytes
    case .sign(let publicKey, let data):
      func find(in keys: [KeyInfo]) -> KeyInfo? { keys.first { $0.sshPublicKey == publicKey } }
      guard let key = find(in: listedKeys) ?? find(in: ownKeys()) else {
        return previous.pass(message, mayAskUser: true)
      }
      return sign(data, with: key).map { WireWriter(AgentCode.signature.message).put($0.ssh).bytes }
    case .bind(let binding):
      route.add(binding)
      _ = previous.pass(message, mayAskUser: false)
      return AgentCode.success.message
    case .forPreviousAgent: return previous.pass(message, mayAskUser: true)
    case nil: return nil
    }
  }

  /// Returns Whorl's keys, or none if whorld cannot be reached, so that the previous agent's keys still work.
  private func ownKeys() -> [KeyInfo] {
    do {
      return try DaemonClient(as: Origin()).keys().filter { $0.scope == .user }
    } catch {
      log(error.message)
      return []
    }
  }

  private func sign(_ data: [UInt8], with key: KeyInfo) -> Signature? {
    var keyRequest = KeyRequest(name: key.name, publicKey: key.publicKey, use: .sign(digest: sha256(data)))
    keyRequest.claim = route.describe(SignedData(data), inFolder: client.folderName)
    keyRequest.allowsReuse = !route.isForwarded

    let request = PromptedRequest(
      shownIn: client.promptPlaces(on: desktop, isForwarding: route.isForwarded), for: client)
    // Cancel the request if the client goes. When the far end of a forwarded connection goes, ssh only shuts down its
    // writing side, so watch for that half-close there.
    let ending = (route.isForwarded ? EPOLLRDHUP : EPOLLHUP).rawValue | EPOLLONESHOT.rawValue
    let watch = Loop.sync { [socket = stream.socket] in Loop.Watch(socket, events: ending, action: request.cancel) }
    defer { withExtendedLifetime(watch) {} }
    return try? Signature(raw: request.run { (pending) throws(Refusal) in try pending.useKey(keyRequest, reason: nil) })
  }
}
