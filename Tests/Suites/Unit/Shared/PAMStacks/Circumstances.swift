import Rig
import WhorlPAMStacks
import WhorlWire

/// How the stub modules answer for one user, whatever that user types or touches.
struct Circumstances {
  let seed: Int
  /// Every password module knows the user.
  var isKnownEverywhere = false
  /// Only this module accepts the right password, as when the local one and the directory's differ.
  var onlyAcceptedBy: String?
  /// The user has the one-time password and the security key.
  var hasOtherFactors = false
  /// Every rule of Whorl's scans, as pam_fprintd's would, whatever the daemon plans.
  var ignoresPlan = false

  /// Runs a stack in libpam, and returns true if it lets the user in. The stub for pam_whorl.so answers as the real
  /// module would under the daemon's plan for `stack`.
  func admit(to loaded: Libpam.LoadedStack, _ stack: FingerPlacement, password: Bool, finger: Bool) throws -> Bool {
    var plan = Plan()
    (plan.mode, plan.modeAfterPassword) = stack.modes(usual: .together)
    plan.overridesOptions = stack.dictatesModes
    var hasPassword = false
    var hasRequiredFinger = false
    let status = try loaded.authenticate { module, arguments in
      switch module {
      case "pam_fprintd.so": return finger && (ignoresPlan || !stack.refusesFprintd) ? .success : .unavailable
      case "pam_whorl.so" where ignoresPlan: return finger ? .success : .unavailable
      case "pam_whorl.so":
        let mode = plan.mode(
          forOption: ModuleOptions(arguments).mode, hasPassword: hasPassword, hasRequiredFinger: hasRequiredFinger)
        guard finger, mode.mayScan else {
          hasPassword = hasPassword || (mode != .fingerOnly && mode != .off)
          return .unavailable
        }
        hasRequiredFinger = hasRequiredFinger || mode == .fingerOnly || plan.overridesOptions
        return .success
      case "pam_unix.so", "pam_sss.so":
        hasPassword = true
        let failure = module == "pam_unix.so" ? PAMStatus.unavailable : .ignore
        let isAccepted = password && (onlyAcceptedBy ?? module) == module
        return isKnownEverywhere || roll(module) < 6 ? (isAccepted ? .success : .authError) : failure
      case "pam_kwallet5.so": return roll(module + arguments.joined()) < 4 ? .success : .ignore
      case "pam_oath.so" where hasOtherFactors, "pam_u2f.so" where hasOtherFactors: return .success
      default:
        return [PAMStatus.authError, .unavailable, .ignore].dropFirst(roll(module + arguments.joined())).first
          ?? .success
      }
    }
    return status == .success
  }

  /// A number below 8 that depends only on the seed and the question.
  private func roll(_ question: String) -> Int {
    var random = Seeded(question.utf8.reduce(seed) { ($0 * 31 + Int($1)) % 1_000_003 })
    return random.below(8)
  }
}
