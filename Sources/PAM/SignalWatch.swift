import WhorlCSystem

/// Blocks signals while the terminal's settings are changed, and makes a descriptor readable when one arrives. The
/// signals stay pending, so the host still gets each of them once the terminal has been restored.
final class SignalWatch {
  static let endings = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGALRM]

  private var original = sigset_t()
  private let pending: Descriptor
  private let holdsStop: Bool

  /// Blocks and watches the signals in `numbers`. If there are several, as in `endings`, Ctrl-Z is ignored as well,
  /// because a stopped sudo keeps its timestamp lock and so hangs the next sudo.
  init(_ numbers: [Int32]) {
    var watched = sigset_t()
    for number in numbers where whorl_signal_is_ignored(number) == 0 { sigaddset(&watched, number) }
    var blocked = watched
    holdsStop = numbers.count > 1
    if holdsStop { sigaddset(&blocked, SIGTSTP) }
    pthread_sigmask(SIG_BLOCK, &blocked, &original)
    pending = Descriptor(owning: signalfd(-1, &watched, Int32(SFD_CLOEXEC)))
  }

  var descriptor: Int32 { pending.number }

  func arrives(within milliseconds: Int) -> Bool {
    !waitForInput(on: [descriptor], until: Deadline(in: milliseconds)).isEmpty
  }

  /// Restores the host's signal mask in the prompt's child process, except that Ctrl-Z stays blocked. The host's prompt
  /// needs SIGALRM to time out, and an askpass program inherits the mask.
  func restoreInChild() {
    var blocked = original
    sigaddset(&blocked, SIGTSTP)
    pthread_sigmask(SIG_SETMASK, &blocked, nil)
  }

  /// Restores the host's signal mask. sudo blocks SIGINT itself, so a Ctrl-C would stay pending.
  /// `consumingHeldInterrupt` discards that signal, so that Ctrl-C only ends the scan and the password prompt follows.
  func finish(consumingHeldInterrupt: Bool = false) {
    var unwanted = sigset_t()
    var noWait = timespec()
    if holdsStop { sigaddset(&unwanted, SIGTSTP) }
    if consumingHeldInterrupt, sigismember(&original, SIGINT) == 1 { sigaddset(&unwanted, SIGINT) }
    while sigtimedwait(&unwanted, nil, &noWait) > 0 {}
    pthread_sigmask(SIG_SETMASK, &original, nil)
  }
}
