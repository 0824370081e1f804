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
  private var route: Route
  /// The keys from the latest listing. A client lists the keys and then signs with one, and this saves fetching them
  /// all again.
  private var listedKeys: OwnKeys?

  init(with client: ServedProcess, on socket: Descriptor, desktop: Desktop) {
    self.client = client
    self.desktop = desktop
    route = Route(knownHosts: KnownHosts { HostNames.likely(for: client.commandLine) })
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
      let own = OwnKeys()
      listedKeys = own
      let others = previous.pass(message, mayAskUser: false).map(AgentKey.list) ?? []
      // A server gives up after six keys. Whorl's come last, so that whichever got in before still does.
      return WireWriter(AgentCode.keyList.message).put(others + own.listing).bytes
    case .sign(let publicKey, let data):
      guard let key = (listedKeys ?? OwnKeys()).key(for: publicKey) else {
        return previous.pass(message, mayAskUser: true)
      }
      return sign(data, with: key).map { WireWriter(AgentCode.signature.message).put($0.ssh).bytes }
    case .bind(let binding):
      route.add(binding)
      previous.bind(message)
      return AgentCode.success.message
    case .changeOtherKeys:
      do { try previous.startIfAbsent() } catch {
        places.report(
          tr("There is no agent to hold keys from files, and ssh-agent could not be started (%1).", error.text))
      }
      return previous.pass(message, mayAskUser: true)
    case .otherExtension: return previous.pass(message, mayAskUser: true)
    case nil: return nil
    }
  }

  private var places: PromptPlaces { client.promptPlaces(on: desktop, isForwarding: route.isForwarded) }

  private func sign(_ data: [UInt8], with key: KeyInfo) -> Signature? {
    var keyRequest = KeyRequest(name: key.name, publicKey: key.publicKey, use: .sign(digest: sha256(data)))
    keyRequest.claim = route.describe(SignedData(data), inFolder: client.folderName)
    keyRequest.allowsReuse = !route.isForwarded

    let isShared = key.reuseSeconds > 0 && keyRequest.allowsReuse && !client.looksRemote
    let request = PromptedRequest(shownIn: places, for: client, sharingKey: isShared ? key.publicKey : nil)
    // Cancel the request if the client goes. When the far end of a forwarded connection goes, ssh only shuts down its
    // writing side, so watch for that half-close there.
    let ending = (route.isForwarded ? EPOLLRDHUP : EPOLLHUP).rawValue | EPOLLONESHOT.rawValue
    let watch = Loop.sync { [socket = stream.socket] in Loop.Watch(socket, events: ending, action: request.cancel) }
    defer { withExtendedLifetime(watch) {} }
    return try? Signature(raw: request.run { (pending) throws(Refusal) in try pending.useKey(keyRequest, reason: nil) })
  }
}
