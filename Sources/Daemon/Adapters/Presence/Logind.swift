import WhorlBus
import WhorlCSystem
import WhorlCSystemd
import WhorlCore
import WhorlSystem
import WhorlWire

/// Follows logind: the sessions, the lid, sleep and screen locks. It keeps a copy of the sessions, read anew when a
/// signal says that they changed, so that a request costs one round trip.
@Daemon package final class Logind: SessionManager {
  private enum SessionList: Equatable {
    case current
    /// The bus has just been connected, and has not said yet whether logind is on it.
    case unknown
    case reading(isOutdated: Bool)
  }

  private static let manager = BusObject(
    "org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
  /// Short enough for the daemon to answer within the PAM module's time limit.
  private static let patience = Duration.milliseconds(300)

  package weak var monitor: SeatMonitor?
  private let system: ReconnectingBus
  private var bus: Bus?
  private var owner = ""
  private var homed: Homed?
  private var seat = SeatState()
  private var sessionList = SessionList.current
  private let changed = Condition()
  private let inhibitor = SleepInhibitor()
  private var lidTimer: Loop.Timer?
  private var watchesLid = false

  package init(on system: ReconnectingBus) {
    self.system = system
    system.whenConnected { [unowned self] bus in
      self.bus = bus
      bus.subscribe(to: Self.manager.service, handle)
      bus.whenClosed { if self.bus === bus { self.adopt("") } }
      bus.watchOwner(of: Self.manager.service) { self.adopt($0) }
      homed = Homed(on: bus)
      if sessionList == .current { sessionList = .unknown }
      Loop.spawn {
        await homed?.findOutWhetherRunning()
        let owner = try? await bus.call(.bus, "GetNameOwner", [.string(Self.manager.service)])
        adopt(owner?[0].text ?? "")
      }
    }
  }

  package func session(of pid: Int32) async throws(Refusal) -> String? {
    do throws(BusError) {
      guard let bus = try await system.connection(within: Self.patience) else {
        // The folder is the documented sign of a machine that runs logind.
        if isKnownToRun || Files.exists("/run/systemd/seats") { throw BusError("", tr("there is no system bus")) }
        return nil
      }
      try await waitUntilCurrent()
      // logind is asked even when it is away, since the bus may be about to restart it.
      guard isKnownToRun else { return nil }
      var hasLid = false
      Loop.spawn {
        await readLid()
        hasLid = true
        changed.signal()
      }
      let session = try await askForSession(of: pid, on: bus)
      await changed.wait { hasLid }
      try await waitUntilCurrent()
      noticeLogout()
      return session
    } catch {
      throw Refusal(.presenceUnknown, error.message)
    }
  }

  private func update(_ change: (inout SeatState) -> Void) {
    change(&seat)
    monitor?.update(to: seat)
  }

  /// logind has been on the bus, or has written its record of the seat.
  private var isKnownToRun: Bool {
    !owner.isEmpty || seat.sessions != nil || Files.exists("/run/systemd/seats/" + SeatState.readerSeat)
  }

  package func homeIsClosed(of user: String) async -> Bool {
    await homed?.homeIsClosed(of: user, within: Self.patience) ?? false
  }

  package func setWatchingLid(_ watching: Bool) {
    watchesLid = watching
    lidTimer = nil
    guard watching, !owner.isEmpty else { return }
    lidTimer = Loop.Timer(after: seat.lidIsShut ? .milliseconds(500) : .seconds(2)) { [unowned self] in
      Loop.spawn {
        await readLid()
        setWatchingLid(watchesLid)
      }
    }
  }

  private func askForSession(of pid: Int32, on bus: Bus) async throws(BusError) -> String? {
    // Never ask about pid 0, which logind takes to mean the sender, whorld itself.
    guard pid > 0 else { return nil }
    do {
      return try await bus.call(Self.manager, "GetSessionByPID", [.uint32(UInt32(pid))], timeout: Self.patience)[0].text
    } catch {
      // Any other error leaves it open whether the process is in a remote session.
      guard error.isOne(of: "NoSessionForPID", "UnixProcessIdUnknown") else { throw error }
      return nil
    }
  }

  /// Marks the active session as closing if its user has logged out. A session that leaves processes behind stays
  /// active after its logout, and logind sends no signal.
  private func noticeLogout() {
    guard let session = seat.activeSession, let index = seat.sessions?.firstIndex(of: session) else { return }
    var state: UnsafeMutablePointer<CChar>?
    defer { free(state) }
    guard sd_session_get_state(session.name, &state) >= 0, state.map({ String(cString: $0) }) == "closing" else {
      return
    }
    update { $0.sessions?[index].isClosing = true }
  }

  private func waitUntilCurrent() async throws(BusError) {
    guard await changed.wait(atMost: Self.patience, until: { sessionList == .current }) else {
      throw BusError("", tr("it is not answering"))
    }
  }

  private func adopt(_ newOwner: String) {
    owner = newOwner
    inhibitor.release()
    guard !owner.isEmpty else {
      if case .reading = sessionList { sessionList = .reading(isOutdated: false) } else { sessionList = .current }
      var remembered = SeatState(sessions: seat.sessions)
      remembered.logindIsAway = isKnownToRun
      update { $0 = remembered }
      return changed.signal()
    }
    readSessionsSoon()
    setWatchingLid(watchesLid)
    Loop.spawn { await inhibitSleep() }
  }

  private func handle(_ signal: BusMessage) {
    guard signal.sender == owner else { return }
    switch signal.member {
    case "PrepareForSleep": Loop.spawn { await setAsleep(signal.arguments[0].isTrue) }
    case "Lock":
      if let session = seat.sessions?.first(where: { $0.id == signal.path }) {
        monitor?.screenLocks.screenLocked(uid: session.uid)
      }
    case "Unlock":
      if let session = seat.sessions?.first(where: { $0.id == signal.path }) {
        monitor?.screenLocks.screenUnlocked(session)
      }
    case "PropertiesChanged" where signal.path == Self.manager.path: Loop.spawn { await readLid() }
    case "PropertiesChanged", "SessionNew", "SessionRemoved": readSessionsSoon()
    default: break
    }
  }

  private func setAsleep(_ asleep: Bool) async {
    update { $0.isAsleep = asleep }
    if asleep {
      await monitor?.prepareForSleep()
      if seat.isAsleep { inhibitor.release() }
    } else {
      await readLid()
      await inhibitSleep()
    }
  }

  private func inhibitSleep() async { await inhibitor.take(from: Self.manager, on: bus) { seat.isAsleep } }

  private func readLid() async {
    let name: [BusValue] = [.string(Self.manager.interface), .string("LidClosed")]
    guard let reply = try? await bus?.call(Self.manager.properties, "Get", name, timeout: Self.patience) else { return }
    update { $0.lidIsShut = reply[0].isTrue }
  }

  private func readSessionsSoon() {
    if case .reading = sessionList { return sessionList = .reading(isOutdated: true) }
    guard let bus else { return }
    sessionList = .reading(isOutdated: true)
    Loop.spawn {
      while case .reading(isOutdated: true) = sessionList {
        sessionList = .reading(isOutdated: false)
        await readSessions(on: bus)
      }
      sessionList = .current
      changed.signal()
    }
  }

  private func readSessions(on bus: Bus) async {
    do throws(BusError) {
      let sessions = try await sessions(on: bus)
      update {
        $0.sessions = sessions
        $0.logindIsAway = false
      }
    } catch {
      guard !error.meansNoSuchService, !bus.isClosed else { return }
      // Report no sessions until logind answers, so that no caller counts as being in one.
      update { $0.sessions = [] }
      sessionList = .reading(isOutdated: !owner.isEmpty)
      await pause(for: .milliseconds(250))
    }
  }

  private func sessions(on bus: Bus) async throws(BusError) -> [Session] {
    var sessions: [Session] = []
    for row in try await bus.call(Self.manager, "ListSessions")[0].elements {
      guard let uid = row[1].number, let path = row[4].text, case .path = row[4] else { continue }
      let object = BusObject(Self.manager.service, path, "org.freedesktop.login1.Session")
      let properties: BusValue
      do { properties = try await bus.call(object.properties, "GetAll", [.string(object.interface)])[0] } catch {
        // These errors mean that the session has ended since it was listed.
        guard error.isOne(of: "UnknownObject", "UnknownInterface", "UnknownMethod", "NoSuchSession") else {
          throw error
        }
        continue
      }
      var session = Session(id: path, uid: uid)
      session.seat = row[3].text ?? ""
      session.isRemote = properties["Remote"].isTrue
      session.isActive = properties["Active"].isTrue
      session.isLocked = properties["LockedHint"].isTrue
      session.name = row[0].text ?? ""
      session.isClosing = properties["State"].text == "closing"
      session.leader = properties["Leader"].number.map { Int32(clamping: $0) }
      session.isGreeter = properties["Class"].text == "greeter"
      session.isGraphical = ["x11", "wayland"].contains(properties["Type"].text)
      sessions.append(session)
    }
    return sessions
  }
}
