import WhorlSystem
import WhorlWire

/// Asks polkit about callers on the bus.
///
/// Changing fingers requires the password. polkit asks for it through PAM, where pam_whorl would accept a finger
/// instead. So this class records which users polkit is asking, and `Presence` refuses the reader to their polkit
/// dialogs meanwhile. Other users' dialogs are not affected.
@Daemon final class PolkitQuestions {
  private let locator: CallerLocator
  private let seat: SeatMonitor
  private let readers: ReaderManager
  /// For each open question about changing fingers, the users whose dialog might show it.
  private var open: [Int: [UInt32]] = [:]

  init(locator: CallerLocator, seat: SeatMonitor, readers: ReaderManager) {
    self.locator = locator
    self.seat = seat
    self.readers = readers
  }

  /// Whether this caller could be polkit's PAM helper, answering an open question about changing fingers.
  func mayBeAnswered(by helper: Caller) -> Bool {
    open.values.joined().contains { $0 == helper.uid || $0 == helper.invoker }
  }

  func firstAllowed(of actions: [PolkitAction], for client: Client) async throws(Refusal) -> PolkitAction {
    guard let polkit = client.polkit else { throw Refusal(.notPermitted) }
    for action in actions {
      let question = newIdentifier()
      defer { open[question] = nil }
      if action == .enroll {
        open[question] = try await usersWhoMightBeAsked(about: client.caller)
        readers.reassess()
      }
      if try await polkit.allows(action) { return action }
    }
    throw Refusal(.notPermitted, actions.map(\.rawValue).joined(separator: " or "))
  }

  /// polkit shows its dialog in the caller's session, which after `su` is another user's.
  private func usersWhoMightBeAsked(about caller: Caller) async throws(Refusal) -> [UInt32] {
    guard !caller.isRoot else { return [0] }
    let location = await locator.locate(caller)
    if let problem = location.problem { throw problem }
    let session = seat.state.sessions?.first { $0.id == location.session }
    return [caller.invoker, session?.uid].compactMap { $0 }
  }
}
