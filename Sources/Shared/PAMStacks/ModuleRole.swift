/// What a module does in an auth stack, as far as Whorl knows it by name.
package enum ModuleRole: Equatable, Sendable {
  case finger
  case password
  /// A module that always returns this status, such as pam_permit.
  case constant(PAMStatus)
  /// A module that judges the account or the circumstances, such as pam_nologin. It asks the user nothing, and changes
  /// nothing.
  case condition
  /// A module that uses the password to open a keyring or a home folder, and refuses nobody.
  case passwordUser
  /// pam_faillock's `authfail`, which counts a failure and never succeeds.
  case failureCounter
  /// Any other module. It may be a further factor, such as a one-time password or a security key.
  case unknown

  private static let roles: [String: ModuleRole] = {
    let names: [(ModuleRole, String)] = [
      (.finger, "whorl fprintd"),
      (.password, "unix unix2 extrausers tcb sss krb5 ldap winbind systemd_home himmelblau userdb pwdfile matrix"),
      (.constant(.success), "permit"),
      (.constant(.authError), "deny"),
      (.constant(.ignore), "env faildelay group warn"),
      (
        .condition,
        "access faillock fingwit listfile localuser nologin rootok securetty sepermit selinux_permit shells succeed_if "
          + "time usertype wheel"
      ),
      (.passwordUser, "gnome_keyring kwallet5 ecryptfs fscrypt mount"),
    ]
    var roles: [String: ModuleRole] = [:]
    for (role, modules) in names { for name in modules.split(separator: " ") { roles["pam_\(name).so"] = role } }
    // pam_cap succeeds for the users whom it gives capabilities, and abstains for the others.
    roles["pam_cap.so"] = .condition
    return roles
  }()

  package init(of module: String, arguments: [String] = []) {
    switch module {
    case "pam_faillock.so" where arguments.contains("authfail"): self = .failureCounter
    // authselect switches a stack off with this rule.
    case "pam_debug.so" where arguments == ["auth=authinfo_unavail"]: self = .constant(.unavailable)
    default: self = Self.roles[module] ?? .unknown
    }
  }

  /// True if a module with this role could ask for a password and check it.
  package var mayCheckPassword: Bool { self == .password || self == .unknown }
}
