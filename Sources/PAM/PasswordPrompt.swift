import WhorlCPAM

/// Asks for the password in a locker that gets its finger some other way, or not at all. It starts no scan, and needs
/// no daemon until the stack has accepted the answer.
struct PasswordPrompt {
  let host: Host
  let socket: String
  let origin: Origin
  /// What to return for an empty answer, or for none.
  var statusWithoutPassword = PAM_CONV_ERR

  /// `obstacle` takes the place of the usual prompt if the user should know of it, since few lockers show anything else.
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
