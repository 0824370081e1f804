/// What a PAM module or a whole stack returns. The raw values are libpam's.
package struct PAMStatus: Hashable, Sendable {
  /// The names of the statuses as a control spells them, in the order of their values.
  package static let names = """
    success open_err symbol_err service_err system_err buf_err perm_denied auth_err cred_insufficient authinfo_unavail \
    user_unknown maxtries new_authtok_reqd acct_expired session_err cred_unavail cred_expired cred_err no_module_data \
    conv_err authtok_err authtok_recover_err authtok_lock_busy authtok_disable_aging try_again ignore abort \
    authtok_expired module_unknown bad_item conv_again incomplete
    """.split(separator: " ").map(String.init)

  package static let success = PAMStatus(known: 0)
  package static let permissionDenied = PAMStatus(known: 6)
  package static let authError = PAMStatus(known: 7)
  package static let unavailable = PAMStatus(known: 9)
  package static let newPasswordRequired = PAMStatus(known: 12)
  package static let accountExpired = PAMStatus(known: 13)
  package static let conversationError = PAMStatus(known: 19)
  package static let ignore = PAMStatus(known: 25)
  package static let passwordExpired = PAMStatus(known: 27)
  package static let moduleUnknown = PAMStatus(known: 28)

  /// Every status but `incomplete`, which suspends a stack instead of deciding anything.
  package static let all = names.indices.dropLast().map(PAMStatus.init(known:))

  package let rawValue: Int

  private init(known rawValue: Int) { self.rawValue = rawValue }

  /// A number that is not a PAM status becomes `permissionDenied`, as it does in libpam.
  package init(_ number: Int32) {
    self = Self.names.indices.contains(Int(number)) ? PAMStatus(known: Int(number)) : .permissionDenied
  }
}
