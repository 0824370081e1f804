import WhorlBus
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// Serves org.whorl.Whorl1 on the system bus, for programs in any language and for Flatpaks.
///
/// It needs a connection of its own. A Flatpak that may talk to a name can reach every object on that name's connection,
/// which must not include fprintd's.
@Daemon package final class ProgramDoor {
  private static let callsPerApp = 16
  /// The core queues 64 of a user's questions to logind, and some places must be left for sudo and the lock screen.
  private static let callsPerUser = 48

  let core: DaemonCore
  let prompts: AgentPrompts
  let turns: PromptTurns
  private var running: [RunningCall] = []
  /// Identifying a caller takes whorl-inspect, which all users share.
  private let identifications = Limiter(atOnce: 2)
  /// Tells of callers that leave the bus. It exists only during calls, so that an idle daemon is not woken.
  private var departures: BusRegistration?

  package init(to core: DaemonCore, prompts: AgentPrompts, on system: ReconnectingBus) {
    self.core = core
    self.prompts = prompts
    turns = PromptTurns(clock: core.clock)
    system.whenConnected { [unowned self] bus in serve(on: bus) }
  }

  private func serve(on bus: Bus) {
    bus.export(ProgramInterface.members, at: ProgramInterface.path) { [unowned self, unowned bus] in answer($0, on: bus)
    }
    bus.whenClosed { [unowned self] in
      departures = nil
      for call in running { call.cancel() }
    }
    Loop.spawn {
      var problem: String?
      do throws(BusError) {
        problem = try await bus.own(ProgramInterface.name) ? nil : tr("another program has it")
      } catch {
        problem = error.message
      }
      guard let problem else { return }
      core.journal.note(.warning, "\(ProgramInterface.name) is not served: \(problem)", topic: "own bus name")
    }
  }

  private func answer(_ call: BusCall, on bus: Bus) {
    let message = call.message
    switch message.member {
    case "Get": call.reply([.variant(.uint32(ProgramInterface.version))])
    case "GetAll": call.reply([.properties(["Version": .uint32(ProgramInterface.version)])])
    case "Cancel":
      let handle = message.arguments[0].text ?? ""
      for each in running where each.sender == message.sender && (handle.isEmpty || each.call.handle == handle) {
        each.cancel()
      }
      call.reply()
    default:
      do { try start(call, on: bus) } catch { call.fail(ProgramInterface.error(for: error, in: message.member)) }
    }
  }

  private func start(_ busCall: BusCall, on bus: Bus) throws(Refusal) {
    let sender = busCall.message.sender
    guard running.count(where: { $0.sender == sender }) < Self.callsPerApp else { throw Refusal(.tooManyRequests) }
    let call = RunningCall(try ProgramCall(busCall.message.member, busCall.message.arguments), from: sender, at: self)
    running.append(call)
    // Subscribe before asking who the caller is. One that leaves before then cannot be identified.
    if departures == nil { watchDepartures(on: bus) }
    Loop.spawn {
      do throws(Refusal) {
        let (client, app) = try await admit(call, on: bus)
        busCall.reply(try call.call.results(of: await call.run(for: client, of: app)))
      } catch {
        busCall.fail(ProgramInterface.error(for: error, in: busCall.message.member))
      }
      running.removeAll { $0 === call }
      if running.isEmpty { departures.take()?.end() }
    }
  }

  private func watchDepartures(on bus: Bus) {
    departures = bus.subscribe(to: BusObject.bus.service, member: "NameOwnerChanged") { [unowned self] signal in
      guard signal.sender == BusObject.bus.service, signal.arguments[2].text == "" else { return }
      for call in running where call.sender == signal.arguments[0].text { call.cancel() }
    }
  }

  private func admit(_ call: RunningCall, on bus: Bus) async throws(Refusal) -> (Client, CallingApp) {
    guard let (peer, process) = try? await bus.peer(named: call.sender) else { throw Refusal(.unknownCaller) }
    // Count by process before the slow work. All of a Flatpak's connections come from the one process of its proxy.
    guard running.count(where: { $0.peer == peer }) < Self.callsPerApp else { throw Refusal(.tooManyRequests) }
    call.peer = peer
    let client = try await identifications.inTurn(String(peer.uid)) { () throws(Refusal) in
      try await core.callers.identify(program: peer, hold: Caller.Hold(process, of: peer))
    }
    let app = CallingApp(client.caller, group: core.callers.processGroup(of: client.caller))
    // An older bus gives only a pid. If a Flatpak's proxy had exited before that was held, another process may have had it.
    guard await bus.isConnected(call.sender) else { throw Refusal(.unknownCaller) }
    guard running.count(where: { $0.app == app }) < Self.callsPerApp,
      running.count(where: { $0.app?.uid == app.uid }) < Self.callsPerUser
    else { throw Refusal(.tooManyRequests) }
    return (client, app)
  }
}
