import WhorlCPAM
import WhorlCSystem

/// Hands the daemon the old and the new password, after the modules above this one have changed it.
struct PasswordChange {
  /// How long the module waits for the daemon to protect the vault with the new password, in milliseconds. It waits
  /// because the user may restart the computer straight after the change.
  private static let longestWait = 10_000
  private static var advice: String { tr("Remember your old password until you have run: whorl vault open") }

  let host: Host
  let socket: String

  /// Sends both passwords to the daemon. Does nothing if the old one is unknown, as when root changes a user's
  /// password.
  func report() {
    guard let old = password(PAM_OLDAUTHTOK), let new = password(PAM_AUTHTOK), let origin = host.origin else { return }
    do {
      let channel = try Channel(toDaemonAt: socket, as: origin)
      channel.send(ClientMessage.request(Request(.passwordChanged(old: old, new: new), prompt: .none)))
      try waitForReply(on: channel)
    } catch {
      host.log(error.message)
      if error.cause == .storageFailure { host.tell(error.message + " " + Self.advice, isError: true) }
    }
  }

  /// Waits for the daemon's reply, and pings the daemon meanwhile, so as to give up on a frozen one within half a
  /// second.
  private func waitForReply(on channel: Channel) throws(Refusal) {
    let deadline = Deadline(in: Self.longestWait)
    var heartbeat = Heartbeat(interval: 100, patience: Limits.answerTime)
    while !deadline.hasPassed {
      switch try channel.receive(until: heartbeat.due) as DaemonMessage? {
      case .reply: return
      case .refused(let refusal): throw refusal
      case .pong, .event: heartbeat.heard()
      case nil: try heartbeat.beat(on: channel)
      }
    }
  }

  private func password(_ item: Int32) -> SecretBytes? {
    guard let text = host.item(item)?.assumingMemoryBound(to: CChar.self), strlen(text) <= Limits.passwordBytes else {
      return nil
    }
    return SecretBytes(UnsafeRawBufferPointer(start: text, count: strlen(text)))
  }
}
