/// Which rules of an account stack can be asked about a user who has given no password.
extension PAMRule {
  /// True if the rule's module asks a directory server whether the account is locked.
  package var asksDirectory: Bool { ["pam_sss.so", "pam_ldap.so", "pam_winbind.so"].contains(module) }

  /// True if the rule's module can refuse a user by the administrator's own lists, as pam_access does. False for
  /// pam_localuser and pam_usertype, which only sort users for a jump.
  package var mayBarAccount: Bool {
    isSafeToAsk && role == .condition && !["pam_localuser.so", "pam_usertype.so"].contains(module)
  }

  /// True if running the rule's module changes nothing. That excludes pam_faillock, whose account step and `authsucc`
  /// clear the tally, and pam_systemd_home, which opens a home folder.
  package var isSafeToAsk: Bool {
    switch role {
    case .condition: module != "pam_faillock.so"
    case .constant: module == "pam_permit.so" || module == "pam_deny.so"
    case .password: kind == .account && (asksDirectory || module == "pam_unix.so")
    case .finger, .passwordUser, .failureCounter, .unknown: false
    }
  }
}
