import WhorlCPAM

// pam_whorl.so runs inside sudo, login and lock screens. A trap here would kill the host, so nothing in this module or
// in the Wire sources that it shares may unwrap, index or add without a check.

/// Returns `PAM_SUCCESS` only for a match that the daemon reported to this very call, and never `PAM_IGNORE`, which a
/// stack that ends in pam_permit would turn into a success.
@_cdecl("pam_sm_authenticate")
public func authenticate(
  _ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ arguments: UnsafePointer<UnsafePointer<CChar>?>?
) -> Int32 {
  guard let handle else { return PAM_AUTHINFO_UNAVAIL }
  var host = Host(handle: handle)
  host.joinKDELockScreen()
  let options = options(from: arguments, count: count)
  for problem in options.problems { host.log(problem, isError: true) }
  StackObserver.beginAttempt()
  return Attempt.authenticate(in: host, options: options)
}

/// There are no credentials to set. Unless a finger matched, the stack goes on as if this module were not in it.
@_cdecl("pam_sm_setcred")
public func setCredentials(
  _ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ arguments: UnsafePointer<UnsafePointer<CChar>?>?
) -> Int32 {
  handle.map { Host(handle: $0).hasMatched } == true ? PAM_SUCCESS : PAM_IGNORE
}

/// Tells the daemon of a changed password, so that the user's vault opens with the new one. Always returns
/// `PAM_IGNORE`, so the module can neither allow nor block the change.
@_cdecl("pam_sm_chauthtok")
public func changePassword(
  _ handle: OpaquePointer?, _ flags: Int32, _ count: Int32, _ arguments: UnsafePointer<UnsafePointer<CChar>?>?
) -> Int32 {
  guard let handle, flags & PAM_UPDATE_AUTHTOK != 0 else { return PAM_IGNORE }
  PasswordChange(host: Host(handle: handle), socket: options(from: arguments, count: count).socket).report()
  return PAM_IGNORE
}

private func options(from arguments: UnsafePointer<UnsafePointer<CChar>?>?, count: Int32) -> ModuleOptions {
  let words = UnsafeBufferPointer(start: arguments, count: arguments == nil ? 0 : max(Int(count), 0))
  return ModuleOptions(words.compactMap { $0.map { String(cString: $0) } })
}
