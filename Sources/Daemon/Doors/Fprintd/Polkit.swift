import WhorlBus
import WhorlCore
import WhorlSystem
import WhorlWire

/// Asks polkit, under fprintd's action names. Only an explicit "authorized" allows anything; an error is a refusal.
@Daemon final class Polkit {
  /// Puts the core's questions to polkit, about one connection on the bus.
  struct Subject: PolkitAuthority {
    let sender: String
    let polkit: Polkit

    func allows(_ action: PolkitAction) async throws(Refusal) -> Bool {
      try await action == .enroll ? polkit.mayChangeFingers(sender) : polkit.check(action, sender).isAllowed
    }
  }

  private struct Answer {
    let isAllowed: Bool
    let canBeEarned: Bool
    /// The id of the authorisation that polkit keeps, if it keeps one.
    let kept: String?
  }

  private static let service = BusObject(
    "org.freedesktop.PolicyKit1", "/org/freedesktop/PolicyKit1/Authority", "org.freedesktop.PolicyKit1.Authority")

  private let bus: Bus
  /// The ids of the kept authorisations that polkit gave while Whorl withheld the reader from polkit's helper, and that
  /// therefore rest on the password.
  private var earnedByPassword: [String] = []

  init(on bus: Bus) {
    self.bus = bus
    // Forget the ids when polkitd restarts, because they come from a counter that then starts again.
    bus.watchOwner(of: Self.service.service) { [weak self] _ in self?.earnedByPassword = [] }
  }

  /// Asks polkit whether the sender may enrol or delete fingers, which takes the password. An authorisation that polkit
  /// has kept counts only if it was earned during an earlier call of this function. Any other may rest on a finger.
  private func mayChangeFingers(_ sender: String) async throws(Refusal) -> Bool {
    let withoutAsking = try await check(.enroll, sender, asking: false)
    if let kept = withoutAsking.kept, !earnedByPassword.contains(kept) {
      throw Refusal(.notPermitted, "changing fingers takes the password. Run: pkcheck --revoke-temp")
    }
    guard withoutAsking.canBeEarned else { return withoutAsking.isAllowed }
    let answer = try await check(.enroll, sender)
    if let kept = answer.kept { earnedByPassword = earnedByPassword.suffix(63) + [kept] }
    return answer.isAllowed
  }

  private func check(_ action: PolkitAction, _ sender: String, asking: Bool = true) async throws(Refusal) -> Answer {
    let subject = BusValue.tuple([.string("system-bus-name"), .properties(["name": .string(sender)])])
    let name = "net.reactivated.fprint.device." + action.rawValue
    let arguments = [subject, .string(name), .array("{ss}", []), .uint32(asking ? 1 : 0), .string("")]
    do {
      let result = try await bus.call(Self.service, "CheckAuthorization", arguments, timeout: .seconds(300))[0]
      return Answer(
        isAllowed: result[0].isTrue, canBeEarned: result[1].isTrue,
        kept: result[2]["polkit.temporary_authorization_id"].text)
    } catch {
      throw Refusal(.notPermitted, error.message)
    }
  }
}
