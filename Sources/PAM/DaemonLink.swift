import WhorlCSystem

/// The module's exchange with the daemon: it asks for an authentication, gets the plan, and may then start the scan.
final class DaemonLink {
  enum News {
    case progress(Progress)
    case matched
    case refused(Refusal)
    case alive
  }

  private enum State {
    /// The daemon has sent the plan, and waits to hear whether to scan.
    case planned(Channel)
    case scanning(Channel)
    case closed
  }

  let origin: Origin
  let path: String
  let plan: Plan
  /// The user's kept password, if the daemon has released it with a match.
  private(set) var loginPassword: SecretBytes?
  private let challenge: Challenge
  private var state: State
  private var sawMiss = false

  /// Connects to the daemon and fetches the plan. Throws if the daemon is absent or does not answer promptly. Only a
  /// finger stack that runs beside a separate password stack waits longer, for a daemon that is starting or is slowed
  /// by a busy machine, because that wait delays no password prompt.
  init(at path: String, as origin: Origin, in host: Host) throws(Refusal) {
    var challenge = Challenge.finger
    challenge.wantsLoginPassword = host.mayStartSession
    let channel = try Channel(toDaemonAt: path, as: origin, locksMemory: challenge.wantsLoginPassword)
    channel.send(ClientMessage.request(Request(.authenticate(challenge), prompt: .pamModule)))
    let deadline = Deadline(in: host.runsBesidePassword ? 30_000 : Limits.answerTime)
    plan = try Self.receivePlan(on: channel, until: deadline, in: host)
    state = .planned(channel)
    self.challenge = challenge
    self.origin = origin
    self.path = path
  }

  private static func receivePlan(on channel: Channel, until deadline: Deadline, in host: Host) throws(Refusal) -> Plan
  {
    while !deadline.hasPassed {
      guard host.wait(on: [channel.socket.number], until: deadline) != nil else { throw Refusal(.screenOpened) }
      while let message: DaemonMessage = try channel.receive() {
        if case .event(.plan(let plan)) = message { return plan }
        if case .refused(let refusal) = message { throw refusal }
      }
    }
    throw Refusal(.daemonNotAnswering)
  }

  var wantsPassword: Bool { plan.acceptsRelay && (plan.wantsPassword || sawMiss) }

  private var scanChannel: Channel? { if case .scanning(let channel) = state { channel } else { nil } }

  /// What to poll while a scan runs.
  var descriptor: Int32 { scanChannel?.socket.number ?? -1 }

  /// Starts a scan. Each scan after the first is a new request on a new connection, so a prompt keeps working after the
  /// daemon has restarted.
  func startScan(_ options: ScanOptions) throws(Refusal) {
    if case .planned(let channel) = state {
      channel.send(ClientMessage.startScan(options))
      state = .scanning(channel)
    } else {
      let channel = try Channel(toDaemonAt: path, as: origin, locksMemory: challenge.wantsLoginPassword)
      channel.send(ClientMessage.request(Request(.authenticate(challenge), scan: options)))
      state = .scanning(channel)
    }
  }

  /// Ends the request by closing the connection, so that its result can never be read as a later request's.
  func hangUp() { state = .closed }

  func beat(_ heartbeat: inout Heartbeat) throws(Refusal) { if let scanChannel { try heartbeat.beat(on: scanChannel) } }

  /// Returns the next message about the running scan, or nil if none has arrived. Any error comes back as `.refused`.
  func news() -> News? {
    guard let channel = scanChannel else { return nil }
    let refusal: Refusal
    do {
      switch try channel.receive() as DaemonMessage? {
      case nil: return nil
      case .event(.progress(let progress)):
        if case .miss = progress { sawMiss = true }
        return .progress(progress)
      case .event(.loginPassword(let password)):
        loginPassword = password.isEmpty ? nil : password
        return .alive
      case .pong, .event: return .alive
      case .reply(.authenticated(.some)):
        hangUp()
        return .matched
      case .reply: refusal = Refusal(.badMessage)
      case .refused(let given): refusal = given
      }
    } catch {
      refusal = error
    }
    if refusal.outcome == .lockout { sawMiss = true }
    hangUp()
    return .refused(refusal)
  }
}
