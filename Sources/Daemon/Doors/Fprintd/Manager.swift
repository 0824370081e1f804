import WhorlBus
import WhorlCore
import WhorlSystem
import WhorlWire

/// The process behind a call, as the bus reports it.
typealias BusPeer = (credentials: Peer, hold: Caller.Hold)

/// Serves fprintd's Manager object and D-Bus's ObjectManager, and keeps the list of devices.
@Daemon final class Manager {
  /// Limits on the calls in progress. The bus limits how many calls the daemon may have open, and room must be left for
  /// the daemon's calls to logind.
  private static let callsPerUser = 32
  private static let callsInAll = 96

  let bus: Bus
  let core: DaemonCore
  let polkit: Polkit
  private(set) var problem: String? = tr("it is being requested")
  private var devices: [BusDevice] = []
  private var nextNumber = 0
  private var hasAskedForName = false
  private var openCalls: [UInt32: Int] = [:]

  init(on bus: Bus, for core: DaemonCore) {
    self.bus = bus
    self.core = core
    polkit = Polkit(on: bus)
    bus.export(Fprint.managerInterface, at: Fprint.root + "/Manager") { [weak self] in self?.answer($0) }
    bus.export(Fprint.objectManagerInterface, at: Fprint.root) { [weak self] in self?.answer($0) }
    refresh()
  }

  func close() {
    for device in devices { device.withdraw() }
    devices = []
  }

  /// Adds, updates and removes devices on the bus, so that they match the readers that are present.
  func refresh() {
    let readers = core.readers.all
    for device in devices where device.reader != nil && !readers.contains(where: { $0 === device.reader }) {
      device.readerLeft()
    }
    for reader in readers where !devices.contains(where: { $0.reader === reader }) {
      // A reader that has come back, perhaps as a new USB device, keeps its earlier object on the bus.
      if let device = devices.first(where: { $0.reader == nil && $0.info.id == reader.info.id }) {
        device.readerReturned(as: reader)
        continue
      }
      let device = BusDevice(reader, path: "\(Fprint.root)/Device/\(nextNumber)", manager: self)
      devices.append(device)
      nextNumber += 1
      bus.emit("InterfacesAdded", of: Fprint.objectManager, at: Fprint.root, [.path(device.path), device.interfaces])
    }
    for device in devices { device.announceChanges() }
    for device in devices where device.isGone {
      device.withdraw()
      bus.emit(
        "InterfacesRemoved", of: Fprint.objectManager, at: Fprint.root, [.path(device.path), .strings([Fprint.device])])
    }
    devices.removeAll(where: \.isGone)

    // Request the bus name only after the first search for readers: clients ask for the devices as soon as it appears.
    guard core.readers.hasSearched, !hasAskedForName else { return }
    hasAskedForName = true
    bus.watchOwner(of: Fprint.name) { [weak self] owner in if owner.isEmpty { self?.requestName() } }
    requestName()
  }

  /// Runs a call with the identity of its sender, as the bus reports it.
  func serve(_ call: BusCall, _ work: @escaping @Daemon (BusPeer) async throws(BusError) -> [BusValue]) {
    Loop.spawn {
      do throws(BusError) {
        let (peer, process) = try await bus.peer(named: call.message.sender)
        let uid = peer.uid
        guard openCalls[uid, default: 0] < Self.callsPerUser, openCalls.values.reduce(0, +) < Self.callsInAll else {
          throw Fprint.Failure.alreadyInUse("Too many calls are in progress")
        }
        openCalls[uid, default: 0] += 1
        defer { openCalls[uid] = openCalls[uid].flatMap { $0 > 1 ? $0 - 1 : nil } }
        call.reply(try await work((peer, Caller.Hold(process, of: peer))))
      } catch {
        call.fail(error.name.hasPrefix(Fprint.name) ? error : Fprint.Failure.internal(error.message))
      }
    }
  }

  private func requestName() {
    Loop.spawn {
      do throws(BusError) {
        problem = try await bus.own(Fprint.name) ? nil : tr("another program has it, probably fprintd")
      } catch {
        problem = error.message
      }
      if let problem { core.journal.note(.warning, "\(Fprint.name) is not served: \(problem)", topic: "bus name") }
    }
  }

  private func answer(_ call: BusCall) {
    let preferred = core.readers.inOrderOfPreference.first
    let ordered = devices.filter { $0.reader === preferred } + devices.filter { $0.reader !== preferred }
    switch call.message.member {
    case "GetDevices": call.reply([.array("o", ordered.map { .path($0.path) })])
    case "GetManagedObjects":
      call.reply([.array("{oa{sa{sv}}}", devices.map { .entry(.path($0.path), $0.interfaces) })])
    default:
      guard let first = ordered.first else {
        return call.fail(Fprint.Failure.noSuchDevice("There is no fingerprint reader"))
      }
      guard devices.count > 1 else { return call.reply([.path(first.path)]) }
      serve(call) { [self] peer in [.path((await defaultDevice(for: peer, on: call.message.sender) ?? first).path)] }
    }
  }

  /// Picks the default device for a caller: a reader that has the caller's prints, and if possible one that works and
  /// is not under a shut lid. Root may be asking on behalf of any user, so for root every user's prints count.
  private func defaultDevice(for peer: BusPeer, on sender: String) async -> BusDevice? {
    let subject = Polkit.Subject(sender: sender, polkit: polkit)
    guard
      let client = try? await core.callers.identify(onBus: peer.credentials, hold: peer.hold, as: "", polkit: subject)
    else { return nil }
    let listing = core.requests.makeExchange(for: Request(.listReaders(lookingInside: false)), from: client) { _ in }
    guard case .success(.readers(let all)) = await core.requests.run(listing) else { return nil }
    let withPrints = all.filter { !$0.prints.isEmpty }
    let suitable = withPrints.isEmpty ? all : withPrints
    let best = suitable.first { !$0.isUnderShutLid && $0.problem == nil } ?? suitable.first
    return devices.first { $0.reader != nil && $0.info.id == best?.id }
  }
}
