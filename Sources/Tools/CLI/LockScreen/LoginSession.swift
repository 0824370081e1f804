import WhorlSystem

/// The caller's session in logind, or for a user service the user's graphical one. Without logind, every call does nothing.
enum LoginSession {
  static var isLocked: Bool { busctl("get-property", "LockedHint") == "b true" }

  static func setLockedHint(_ isLocked: Bool) { busctl("call", "SetLockedHint", "b", String(isLocked)) }

  /// Asks the session's lock screen to unlock, as `loginctl unlock-session` does.
  static func unlock() { busctl("call", "Unlock") }

  @discardableResult private static func busctl(_ verb: String, _ arguments: String...) -> String {
    let session = ["org.freedesktop.login1", "/org/freedesktop/login1/session/auto", "org.freedesktop.login1.Session"]
    return Subprocess.run(["busctl", "--timeout=2", verb] + session + arguments).output.trimmed
  }
}
