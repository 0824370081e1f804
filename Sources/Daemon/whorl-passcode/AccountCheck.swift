import WhorlPAMProbe
import WhorlPAMStacks
import WhorlWire

/// Asks the account stack about a user who has given no password. Only modules that change nothing are run, and the
/// others are taken to agree.
func objection(toAccount user: String, in folders: PAMFolders) -> Refusal? {
  if EncryptedHome(of: user, in: folders).isClosed { return Refusal(.homeClosed) }
  let stack = PAMStack(.account, of: passcodeService, in: folders)
  if let problem = stack.problem { return Refusal(.passwordCheckBroken, problem.text) }

  let probe = ModuleProbe(about: user)
  var refuser = ""
  let status = stack.run { index in
    let rule = stack.rules[index]
    guard rule.isSafeToAsk else { return .success }
    // A directory's rules name the services that a user may use, and none of them knows Whorl's.
    let status = probe.status(of: rule, as: rule.asksDirectory ? "login" : passcodeService)
    if status != .success, status != .ignore, rule.module != "pam_deny.so" { refuser = rule.module }
    return status
  }
  switch status {
  case .newPasswordRequired, .passwordExpired: return Refusal(.passwordExpired)
  case .accountExpired: return Refusal(.accountExpired)
  // A server that cannot be reached has said nothing. `password-every` limits how long that can go on.
  case .success, .unavailable: return nil
  default: return Refusal(.accountRefused, refuser.isEmpty ? passcodeService : refuser)
  }
}
