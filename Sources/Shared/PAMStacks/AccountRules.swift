/// Which rules of an account stack can be asked about a user who has given no password.
extension PAMRule {
  /// It asks a server whether the account is locked.
  package var asksDirectory: Bool { ["pam_sss.so", "pam_ldap.so", "pam_winbind.so"].contains(module) }

  /// It judges a user by the administrator's own lists. The modules that only sort users for a jump are left out.
  package var mayBarAccount: Bool {
    isSafeToAsk && role == .condition && !["pam_localuser.so", "pam_usertype.so"].contains(module)
  }

  /// Whether running its module changes nothing. pam_faillock's account step and its `authsucc` clear the tally, and
  /// pam_systemd_home opens a home.
  package var isSafeToAsk: Bool {
    switch role {
    case .condition: module != "pam_faillock.so"
    case .constant: module == "pam_permit.so" || module == "pam_deny.so"
    case .password: kind == .account && (asksDirectory || module == "pam_unix.so")
    case .finger, .passwordUser, .failureCounter, .unknown: false
    }
  }
}
