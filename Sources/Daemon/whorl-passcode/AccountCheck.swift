import WhorlPAMProbe
import WhorlPAMStacks
import WhorlWire

/// Asks the PAM account stack about a user who has given no password, and returns why the account may not be used, or
/// nil. Only modules that change nothing are run; the others are assumed to succeed.
func objection(toAccount user: String, in folders: PAMFolders) -> Refusal? {
  if EncryptedHome(of: user, in: folders).isClosed { return Refusal(.homeClosed) }
  let stack = PAMStack(.account, of: passcodeService, in: folders)
  if let problem = stack.problem { return Refusal(.passwordCheckBroken, problem.text) }

  let probe = ModuleProbe(about: user)
  var refuser = ""
  let status = stack.run { index in
    let rule = stack.rules[index]
    guard rule.isSafeToAsk else { return .success }
    // Ask a directory's module as the service `login`. A directory's rules list the services that a user may use, and
    // none of them lists Whorl's.
    let status = probe.status(of: rule, as: rule.asksDirectory ? "login" : passcodeService)
    if status != .success, status != .ignore, rule.module != "pam_deny.so" { refuser = rule.module }
    return status
  }
  switch status {
  case .newPasswordRequired, .passwordExpired: return Refusal(.passwordExpired)
  case .accountExpired: return Refusal(.accountExpired)
  // Allow the account if the directory's server cannot be reached, since it has not refused. The setting
  // `password-every` limits how long a finger works in that state.
  case .success, .unavailable: return nil
  default: return Refusal(.accountRefused, refuser.isEmpty ? passcodeService : refuser)
  }
}
