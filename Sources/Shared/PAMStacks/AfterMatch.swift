/// What a stack would do with a password that the module leaves behind after a match.
extension PAMStack {
  private static let keyringModules = ["pam_gnome_keyring.so", "pam_kwallet5.so"]

  /// True if no module after a match checks the password, so that the kept one cannot stand in for a typed one.
  package var isSafeForKeptPassword: Bool {
    guard contains("pam_whorl.so"), let following = rulesAfterMatch else { return false }
    return following.allSatisfy { rule in
      switch rule.role {
      case .constant, .condition, .passwordUser, .failureCounter: true
      case .finger, .password: false
      case .unknown: rule.cannotRefuse
      }
    }
  }

  /// True if pam_kwallet5 would ask for the password after a match, and no other module would. pam_mount and
  /// pam_fscrypt also prompt. They need the answer, so their prompts must not be declined.
  package var onlyWalletAsksAfterMatch: Bool {
    guard contains("pam_kwallet5.so"), let following = rulesAfterMatch else { return false }
    return following.contains { $0.module == "pam_kwallet5.so" }
      && !following.contains {
        $0.role.mayCheckPassword || $0.role == .finger || ["pam_mount.so", "pam_fscrypt.so"].contains($0.module)
      }
  }

  package var hasKeyring: Bool { Self.keyringModules.contains(where: contains) }

  package var opensKeyringAfterMatch: Bool {
    isSafeForKeptPassword && rulesAfterMatch?.contains { Self.keyringModules.contains($0.module) } == true
  }

  /// Every rule that might run between a match and the stack's success. Nil if that cannot be told.
  private var rulesAfterMatch: [PAMRule]? {
    guard problem == nil else { return nil }
    var reached: Set<Int> = []
    let fingers = rules.indices.filter { rules[$0].role == .finger }
    for match in fingers where rules[match].isWhorl {
      let search = Scenario.exists(for: self) { scenario in
        let matches = fingers.filter { $0 == match || scenario.flag(named: String($0)) }
        var attempt = Scenario.Attempt(rightPassword: true, matchingAt: Set(matches))
        attempt.allowsAnyStatus = true
        let isAdmitted = scenario.admits(attempt, to: self)
        if isAdmitted { reached.formUnion(scenario.called.drop { $0 != match }.dropFirst()) }
        return false
      }
      guard search != nil else { return nil }
    }
    return reached.map { rules[$0] }
  }
}

extension PAMRule {
  /// True if the rule's control is `optional`, whether as that word or spelt out in brackets.
  fileprivate var cannotRefuse: Bool {
    PAMStatus.all.allSatisfy { status in
      control[status] == .ignore || (control[status] == .ok && (status == .success || status == .newPasswordRequired))
    }
  }
}
