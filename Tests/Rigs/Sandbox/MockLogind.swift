import Foundation
import WhorlBus
import WhorlSystem
import WhorlWire

/// Waits, on a thread that may block, for async work on the daemon's loop.
package func blocking<Value: Sendable>(_ work: @escaping @Daemon () async throws -> Value) throws -> Value {
  try Loop.wait { () -> Result<Value, any Error> in
    do { return .success(try await work()) } catch { return .failure(error) }
  }.get()
}

/// The sessions, whose ids are `0`, `1` and `2` by their position.
package final class MockLogind: Sendable {
  package struct Session: Sendable {
    package var uid: UInt32 = 4001
    package var seat = "seat0"
    package var isActive = true
    package var isRemote = false
    package var isLocked = false
    package var type = "tty"

    package init(uid: UInt32 = 4001) { self.uid = uid }
  }

  @Daemon package final class State {
    /// Named `0`, `1` and `2` by their position.
    package var sessions = [Session()]
    /// The index of the session that every caller is in, or nil if callers are in no session.
    package var callersSession: Int? = 0
    package var lidIsShut = false
    package var isFrozen = false
    /// How many of the coming `ListSessions` calls fail, as they do when the bus has too many calls open.
    package var overloads = 0
    /// The state of every user's home, as systemd-homed reports it after `playHomed`.
    package var home = "active"
    /// A method of logind's or homed's that fails with an error which says nothing about its argument.
    package var failingMethod = ""
    fileprivate var inhibitors: [Descriptor] = []
  }

  private static let name = "org.freedesktop.login1"
  private static let path = "/org/freedesktop/login1"
  private let bus: Bus
  private let state: State

  package init(on address: String) throws {
    (bus, state) = try blocking {
      let bus = try await Bus.connect(to: address)
      let state = State()
      let manager = BusInterface(
        Self.name + ".Manager",
        [
          .method("ListSessions"), .method("GetSessionByPID", taking: [("pid", "u")]),
          .method("Inhibit", taking: [("what", "s"), ("who", "s"), ("why", "s"), ("mode", "s")]),
          .property("LidClosed", type: "b"),
        ])
      bus.export(manager, at: Self.path) { if !state.isFrozen { Self.answer($0, state) } }
      for index in 0..<3 {
        let interface = BusInterface(Self.name + ".Session", [.property("Active", type: "b")])
        bus.export(interface, at: Self.path(index)) {
          call in
          guard let session = state.sessions.dropFirst(index).first else {
            return call.fail(BusError("a.NoSuchSession", ""))
          }
          call.reply([
            .properties([
              "Active": .bool(session.isActive), "Remote": .bool(session.isRemote),
              "LockedHint": .bool(session.isLocked), "Type": .string(session.type),
            ])
          ])
        }
      }
      guard try await bus.own(Self.name) else { throw RigError("logind's name is taken") }
      return (bus, state)
    }
  }

  deinit { bus.close() }

  private static func path(_ session: Int) -> String { "\(path)/session/_3\(session)" }

  @Daemon private static func answer(_ call: BusCall, _ state: State) {
    switch call.message.member {
    case state.failingMethod: call.fail(BusError("org.freedesktop.DBus.Error.NoMemory", "no memory"))
    case "GetHomeByName": call.reply([.uint32(4001), .string(state.home)])
    case "ListSessions" where state.overloads > 0:
      state.overloads -= 1
      call.fail(BusError("org.freedesktop.DBus.Error.LimitsExceeded", "too many"))
    case "ListSessions":
      let rows = state.sessions.enumerated().map {
        BusValue.tuple([.string(String($0)), .uint32($1.uid), .string("user"), .string($1.seat), .path(path($0))])
      }
      call.reply([.array("(susso)", rows)])
    case "GetSessionByPID":
      guard let session = state.callersSession else { return call.fail(BusError(name + ".NoSessionForPID", "none")) }
      call.reply([.path(path(session))])
    case "Inhibit":
      guard let (ours, theirs) = try? Descriptor.socketPair() else { return }
      state.inhibitors.append(ours)
      call.reply([.handle(theirs)])
    case "Get": call.reply([.variant(.bool(state.lidIsShut))])
    default: call.reply([.properties([:])])
    }
  }

  /// Changes the state and announces the change. Like the real logind, it does not announce a change of the lid.
  package func change(_ body: @escaping @Daemon (State) -> Void) throws {
    try blocking { [self] in
      body(state)
      bus.emit(
        "PropertiesChanged", of: BusObject.propertiesInterface, at: Self.path(0),
        [.string(Self.name + ".Session"), .properties([:]), .strings([])])
      try await bus.call(.bus, "GetId")
    }
  }

  package func leaveBus() { bus.close() }

  /// Emits the `Unlock` signal, as `loginctl unlock-session` makes logind do.
  package func askToUnlock() {
    Loop.sync { [bus] in bus.emit("Unlock", of: Self.name + ".Session", at: Self.path(0), []) }
  }

  package func playHomed() throws {
    try blocking { [self] in
      let interface = BusInterface("org.freedesktop.home1.Manager", [.method("GetHomeByName", taking: [("name", "s")])])
      bus.export(interface, at: "/org/freedesktop/home1") { [state] in
        Self.answer($0, state)
      }
      _ = try await bus.own("org.freedesktop.home1")
    }
  }

  package var inhibitorCount: Int {
    Loop.sync { [state] in state.inhibitors.count { waitForInput(on: [$0.number], until: Deadline(in: 0)).isEmpty } }
  }

  package var isSleepInhibited: Bool { inhibitorCount > 0 }

  /// Announces sleep, and returns when every inhibitor has been released, so that the machine could sleep.
  package func sleep() throws {
    try eventually("a sleep inhibitor") { isSleepInhibited }
    Loop.sync { [bus] in bus.emit("PrepareForSleep", of: Self.name + ".Manager", at: Self.path, [.bool(true)]) }
    try eventually("the inhibitor's release") { !isSleepInhibited }
  }

  package func wake() throws {
    Loop.sync { [bus] in bus.emit("PrepareForSleep", of: Self.name + ".Manager", at: Self.path, [.bool(false)]) }
    try eventually("a new sleep inhibitor") { isSleepInhibited }
  }
}
