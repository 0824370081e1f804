import WhorlCPAM

/// Asks for the password in a locker that gets its finger some other way, or not at all. It starts no scan, and needs
/// no daemon until the stack has accepted the answer.
struct PasswordPrompt {
  let host: Host
  let socket: String
  let origin: Origin
  /// What to return for an empty answer, or for none.
  var statusWithoutPassword = PAM_CONV_ERR

  /// Asks for the password. If the user should know of `obstacle`, its message replaces the usual prompt, because few
  /// lockers show any text but the prompt.
  func run(explaining obstacle: Refusal?) -> Int32 {
    let prompt = obstacle.flatMap { $0.cause.needsAttention ? $0.message + " " : nil }
    guard let password = host.askForPassword(prompt: prompt), !password.isEmpty else {
      // A match has cancelled the prompt, or the user has pressed Enter for the reader. Neither is a wrong password.
      host.setPassword(nil)
      StackObserver.waiveFailDelay(in: host)
      return statusWithoutPassword
    }
    StackObserver.relay(password, to: socket, as: origin, in: host)
    return PAM_AUTHINFO_UNAVAIL
  }
}
