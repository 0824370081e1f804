import WhorlBus
import WhorlSystem
import WhorlWire

/// polkit's side of the bus. Tests name an action by the last part of its id.
package final class MockPolkit: Sendable {
  @Daemon package final class State {
    package var denied: Set<String> = []
    /// The actions whose checks get no answer until `answerSlowChecks` is called.
    package var slow: Set<String> = []
    /// The id of a kept authorisation, which every answer then names.
    package var kept: String?
    /// If set, a check succeeds only when it may ask the user, and polkit then keeps an authorisation with this id.
    package var keepsAfterAsking: String?
    fileprivate var waiting: [BusCall] = []

    fileprivate func answer(_ call: BusCall) {
      if keepsAfterAsking != nil {
        guard call.message.arguments[3].number == 1 else {
          return call.reply([.tuple([.bool(false), .bool(true), .array("{ss}", [])])])
        }
        kept = keepsAfterAsking.take()
      }
      let details = kept.map { [BusValue.entry(.string("polkit.temporary_authorization_id"), .string($0))] } ?? []
      call.reply([.tuple([.bool(!denied.contains(Self.action(call))), .bool(false), .array("{ss}", details)])])
    }

    fileprivate static func action(_ call: BusCall) -> String {
      String(call.message.arguments[1].text?.split(separator: ".").last ?? "")
    }
  }

  private let bus: Bus
  private let state: State

  package init(on address: String) throws {
    (bus, state) = try blocking {
      let bus = try await Bus.connect(to: address)
      let state = State()
      let arguments = [("subject", "(sa{sv})"), ("action", "s"), ("details", "a{ss}"), ("flags", "u"), ("id", "s")]
      bus.export(
        BusInterface("org.freedesktop.PolicyKit1.Authority", [.method("CheckAuthorization", taking: arguments)]),
        at: "/org/freedesktop/PolicyKit1/Authority"
      ) {
        if state.slow.contains(State.action($0)) { state.waiting.append($0) } else { state.answer($0) }
      }
      guard try await bus.own("org.freedesktop.PolicyKit1") else { throw RigError("polkit's name is taken") }
      return (bus, state)
    }
  }

  deinit { bus.close() }

  package func change(_ body: @escaping @Daemon (State) -> Void) { Loop.sync { [state] in body(state) } }

  /// Releases polkit's bus name and takes it again, as a restart of polkitd does.
  package func restart() throws {
    try blocking { [bus] in
      try await bus.call(.bus, "ReleaseName", [.string("org.freedesktop.PolicyKit1")])
      _ = try await bus.own("org.freedesktop.PolicyKit1")
    }
  }

  package var slowChecks: Int { Loop.sync { [state] in state.waiting.count } }

  package func answerSlowChecks() {
    change { state in
      state.slow = []
      for call in exchange(&state.waiting, with: []) { state.answer(call) }
    }
  }
}
