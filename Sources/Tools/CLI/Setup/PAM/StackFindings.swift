import WhorlPAMStacks
import WhorlWire

/// What `whorl doctor` looks for in a stack.
extension PAMStack {
  /// What is wrong with the place of Whorl's rule, if anything.
  package var placementProblem: String? {
    if let rule = rules.first(where: \.refusesEverybody) {
      return tr("%1, line %2, lets nobody in; correct its control or its mode", rule.path, String(rule.line))
    }
    let candidates = rules.indices.filter { rules[$0].isWhorl && rules[$0].mode != .fingerOnly }
    guard problem == nil, let index = candidates.first, rules.contains(where: \.checksPassword) else { return nil }
    let placement = FingerPlacement(in: self)
    if candidates.contains(where: placement.secondFactors.contains) {
      return tr("it is required, so the password alone is refused; if that is meant, give it mode=finger-only")
    }
    if rules[..<index].contains(where: \.checksPassword) {
      let fingerWillDo = Scenario.exists(for: self) { scenario in
        scenario.admits(.init(rightPassword: false, matchingAt: [index]), to: self)
          && scenario.succeeded.contains(index)
      }
      return fingerWillDo == false ? tr("it comes after a password module that is required") : nil
    }
    if rules[index...].contains(where: { $0.arguments.contains("preauth") }) {
      return tr("it comes before pam_faillock's preauth")
    }
    return rules[index].control[.conversationError] == .die ? nil : tr("its control lacks conv_err=die")
  }

  /// A pam_fprintd rule between Whorl's rule and the password check, if there is one. It makes a password that Whorl's
  /// rule has already taken wait for pam_fprintd's scan.
  package var leftoverFprintd: PAMRule? {
    let secondFactors = FingerPlacement(in: self).secondFactors
    let between = rules.indices.drop { !rules[$0].isWhorl }.prefix { !rules[$0].checksPassword }
    return between.first { rules[$0].isFprintd && !secondFactors.contains($0) }.map { rules[$0] }
  }

  /// A module that can let somebody in with a wrong password and no finger.
  package var wayAroundPassword: String? {
    var module: String?
    _ = Scenario.exists(for: self) { scenario in
      guard scenario.admits(.init(rightPassword: false), to: self) else { return false }
      let passed = scenario.succeeded.map { rules[$0] }
      module = (passed.last { $0.role == .unknown } ?? passed.last { $0.role == .condition } ?? passed.last)?.module
      return true
    }
    return module
  }
}
