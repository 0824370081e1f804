import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A helper process that stays running, and the messages to and from it. No call blocks, whatever the helper does.
@Daemon package final class HelperConnection<Incoming: IncomingMessage> {
  package enum Ending: Sendable {
    /// The helper exited or crashed.
    case hungUp
    case sentNonsense
    case stoppedAnswering
    /// whorld wanted a fresh process, or none.
    case dismissed
  }

  /// A helper that floods the socket gets this many messages handled before other work has its turn.
  private static var messagesPerTurn: Int { 64 }

  /// Returns false for a message that breaks the protocol, which ends the helper.
  package var onMessage: @Daemon (Incoming) -> Bool = { _ in true }
  /// Called once. The helper has been sent SIGKILL by then.
  package var onEnd: @Daemon (Ending) -> Void = { _ in }

  /// Nil once the connection has ended.
  private var channel: Channel?
  private var watch: Loop.Watch?
  /// Nil until a helper that systemd has started sends its first message.
  private var process: (pid: Int32, held: HeldProcess)?
  private let child: Subprocess?

  package init(_ route: HelperRoute) throws(Errno) {
    let (socket, child) = try route.start()
    let channel = Channel(socket, locksMemory: false)
    channel.adoptsFirstSender = child == nil
    self.channel = channel
    self.child = child
    if let child { hold(child.pid) }
    watch = Loop.Watch(socket) { [weak self] in self?.receiveWaitingMessages() }
  }

  package var hasEnded: Bool { channel == nil }

  /// True while the helper is stopped by a signal such as SIGSTOP.
  package var isStopped: Bool {
    guard let process, let line = try? Files.read("/proc/\(process.pid)/stat") else { return false }
    return ProcessState(pid: process.pid, stat: line[...])?.isStopped == true
  }

  package func send(_ message: some OutgoingMessage) {
    channel?.queue(message)
    flush()
  }

  package func receiveWaitingMessages() {
    flush()
    for _ in 0..<Self.messagesPerTurn {
      let message: Incoming?
      do { message = try channel?.receive() } catch {
        return end(error.cause == .noDaemon ? .hungUp : .sentNonsense)
      }
      if process == nil, let pid = channel?.onlySender { hold(pid) }
      guard let message else { return }
      guard onMessage(message) else { return end(.sentNonsense) }
    }
    // The rest may be in the channel's buffer already, where epoll does not see it.
    Loop.post { [weak self] in self?.receiveWaitingMessages() }
  }

  /// Kills the helper. What it has sent but whorld has not read yet is dropped.
  package func end(_ ending: Ending) {
    guard channel.take() != nil else { return }
    watch = nil
    process?.held.signal(SIGKILL)
    if let child { startThread { child.wait() } }
    onEnd(ending)
  }

  /// Call after `end`. Only once the process is gone has the kernel released its devices.
  package func waitForExit(atMost limit: Duration) async {
    guard let held = process?.held else { return }
    let exited = Condition()
    let watch = Loop.Watch(held.descriptor, events: EPOLLIN.rawValue | EPOLLONESHOT.rawValue, action: exited.signal)
    defer { withExtendedLifetime(watch) {} }
    await exited.wait(atMost: limit) { held.hasEnded }
  }

  private func hold(_ pid: Int32) { process = HeldProcess(pid).map { (pid, $0) } }

  private func flush() {
    guard let channel else { return }
    channel.flush()
    watch?.setWatchingOutput(channel.unsentBytes > 0)
  }
}
