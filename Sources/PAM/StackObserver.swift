import WhorlCPAM
import WhorlCSystem

/// Learns the verdict of the whole stack, which comes after this module has returned. It hands an accepted password to
/// the daemon, and tells KDE's other stack that the screen has opened.
///
/// The observer installs itself as the `PAM_FAIL_DELAY` callback, the only one that libpam calls with the verdict at
/// the end of every `pam_authenticate`. The callback gets no PAM handle, so it finds the observer in thread-local
/// storage. The handle owns the observer, so `pam_end` wipes the password.
final class StackObserver {
  private typealias Delay = @convention(c) (Int32, UInt32, UnsafeMutableRawPointer?) -> Void

  private let host: Host
  private let hostsDelay: UnsafeRawPointer?
  private var relay: (password: SecretBytes, path: String, origin: Origin)?

  /// The host's own conversation, saved while `refusePrompts` has replaced it.
  private var hostsConversation: pam_conv?
  private var endsWithoutGuess = false
  private var hasRequiredFinger = false

  private init(of host: Host) {
    self.host = host
    hostsDelay = host.item(PAM_FAIL_DELAY)
  }

  private static var current: StackObserver? {
    whorl_thread_slot().pointee.map { Unmanaged<StackObserver>.fromOpaque($0).takeUnretainedValue() }
  }

  static func beginAttempt() {
    current?.relay = nil
    current?.endsWithoutGuess = false
  }

  /// Skips the stack's delay after a failure. Call before returning `PAM_CONV_ERR` when no password has been tried. The
  /// delay would slow no guessing, and would hold up the right password, since swaylock ignores Enter during it.
  static func waiveFailDelay(in host: Host) { observer(of: host)?.endsWithoutGuess = true }

  /// Records a match that the stack may require as a second factor, so that a later rule of Whorl's asks only for the
  /// password. The record is dropped when the stack ends, since the host may run the stack again.
  static func noteRequiredFinger(in host: Host) { observer(of: host)?.hasRequiredFinger = true }

  static func hasRequiredFinger(in host: Host) -> Bool {
    current?.host.handle == host.handle && current?.hasRequiredFinger == true
  }

  /// Fails every prompt of the modules that follow, until the stack ends.
  static func refusePrompts(in host: Host) {
    guard let observer = observer(of: host), observer.hostsConversation == nil,
      var conversation = host.item(PAM_CONV)?.load(as: pam_conv.self)
    else { return }
    observer.hostsConversation = conversation
    conversation.conv = { _, _, _, _ in PAM_CONV_ERR }
    pam_set_item(host.handle, PAM_CONV, &conversation)
  }

  /// Keeps a typed password until the stack has judged it. The daemon gets it only if it was accepted.
  static func relay(_ password: SecretBytes, to socket: String, as origin: Origin, in host: Host) {
    guard password.count <= Limits.passwordBytes else { return }
    observer(of: host)?.relay = (password, socket, origin)
  }

  private static func observer(of host: Host) -> StackObserver? {
    observe(host)
    return current?.host.handle == host.handle ? current : nil
  }

  static func observe(_ host: Host) {
    guard current == nil else { return }
    let observer = Unmanaged.passRetained(StackObserver(of: host))
    let stored = pam_set_data(host.handle, "whorl.observer", observer.toOpaque()) { _, data, _ in
      if whorl_thread_slot().pointee == data { whorl_thread_slot().pointee = nil }
      if let data { Unmanaged<StackObserver>.fromOpaque(data).release() }
    }
    guard stored == PAM_SUCCESS else { return observer.release() }
    whorl_thread_slot().pointee = observer.toOpaque()
    let callback: Delay = { StackObserver.current?.stackEnded(with: $0, delay: $1, data: $2) }
    pam_set_item(host.handle, PAM_FAIL_DELAY, unsafeBitCast(callback, to: UnsafeRawPointer.self))
  }

  private func stackEnded(with status: Int32, delay: UInt32, data: UnsafeMutableRawPointer?) {
    whorl_thread_slot().pointee = nil
    pam_set_item(host.handle, PAM_FAIL_DELAY, hostsDelay)
    if var conversation = hostsConversation { pam_set_item(host.handle, PAM_CONV, &conversation) }
    let succeeded = status == PAM_SUCCESS
    if succeeded, let relay {
      // Neither the connection nor the write can block, so a frozen daemon delays nothing.
      (try? Channel(toDaemonAt: relay.path, as: relay.origin))?.send(
        ClientMessage.request(Request(.relayPassword(relay.password), prompt: .none)))
    }
    relay = nil

    // Skip the delay only after `PAM_CONV_ERR`. Any other status comes from a later module, which may have tried a
    // password.
    let delay = endsWithoutGuess && status == PAM_CONV_ERR ? 0 : delay
    // This callback has replaced the `PAM_FAIL_DELAY` item, so it must apply the delay: by calling the host's own
    // callback, or by sleeping after a failure as libpam would.
    let remainingDelay = host.kdeStack?.end(succeeded: succeeded, failDelay: delay) ?? delay
    if let hostsDelay {
      unsafeBitCast(hostsDelay, to: Delay.self)(status, remainingDelay, data)
    } else if !succeeded {
      usleep(remainingDelay)
    }
  }
}
