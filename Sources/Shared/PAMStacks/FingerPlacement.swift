import WhorlWire

/// The part that a finger plays in a stack. Administrators put the fingerprint module before the password or after it,
/// as a stand-in for the password or as a second factor.
///
/// A stack that requires the finger as well as the password often includes the shared stack too, in which a finger
/// stands in for the password. The shared stack's rule must then take no finger, or two touches would satisfy both
/// factors.
package struct FingerPlacement: Sendable {
  package let stack: PAMStack
  /// The indices of the rules whose match is needed together with the password, for some users at least.
  package let secondFactors: [Int]
  /// The indices of the rules that scan whatever the daemon's plan says: pam_fprintd's, and those with
  /// `mode=finger-only`.
  private let alwaysScanning: [Int]
  /// The indices of Whorl's rules that scan only if the plan says so. One plan has to suit them all, because the module
  /// cannot tell which rule it is running for.
  private let scanningByPlan: [Int]
  /// True if it is not certain what the stack does.
  private let isUnclear: Bool
  /// True if Whorl's rule requires a finger, and a pam_fprintd rule would take one in place of the password. The daemon
  /// then gives pam_fprintd no reader.
  package let refusesFprintd: Bool

  package init(in stack: PAMStack) {
    self.stack = stack
    let rules = stack.rules
    let fingers = rules.indices.filter { rules[$0].isFprintd || (rules[$0].isWhorl && rules[$0].mode.mayScan) }
    let verdicts = fingers.map { Self.isSecondFactor($0, among: fingers, in: stack) }
    secondFactors = zip(fingers, verdicts).filter { $1 == true }.map(\.0)
    isUnclear = stack.problem != nil || verdicts.contains(nil)
    let onlyWhorlIsRequired = !secondFactors.isEmpty && secondFactors.allSatisfy { rules[$0].isWhorl }
    refusesFprintd = onlyWhorlIsRequired && rules.contains(where: \.isFprintd)
    alwaysScanning = fingers.filter { rules[$0].isWhorl ? rules[$0].mode == .fingerOnly : !onlyWhorlIsRequired }
    scanningByPlan = fingers.filter { rules[$0].isWhorl && rules[$0].mode != .fingerOnly }
  }

  private static func isSecondFactor(_ index: Int, among fingers: [Int], in stack: PAMStack) -> Bool? {
    Scenario.exists(for: stack) { scenario in
      let others = Set(fingers.filter { $0 != index && scenario.flag(named: String($0)) })
      var withoutPassword = Scenario.Attempt(rightPassword: false, matchingAt: others.union([index]))
      // If the stack has no password module that Whorl knows, an unknown module may be checking the password. So let
      // every unknown module fail in the attempt without the password.
      if !stack.rules.contains(where: \.checksPassword) { withoutPassword.hasOtherFactors = false }
      return scenario.admits(.init(rightPassword: true, matchingAt: others.union([index])), to: stack)
        && !scenario.admits(withoutPassword, to: stack)
        && !scenario.admits(.init(rightPassword: true, matchingAt: others), to: stack)
    }
  }

  // MARK: What the module does

  /// True if the stack requires a finger as a second factor, or if it is not certain what the stack does. The result of
  /// `modes` then overrides the mode that a rule or a setting names, except for rules with `mode=finger-only`.
  package var dictatesModes: Bool { !secondFactors.isEmpty || isUnclear }

  /// The module's mode before any module has asked for the password, and after one has. `usual` is the mode for the
  /// service's name, and `setting` the one that the settings give it.
  package func modes(usual: Mode, setting: Mode? = nil) -> (beforePassword: Mode, afterPassword: Mode) {
    let required = dictatesModes ? scanningByPlan.filter(secondFactors.contains) : requiredRulesOfFingerOnlyStack
    if dictatesModes {
      let namesMode = required.contains { stack.rules[$0].mode != .auto }
      guard usual != .off || setting ?? .off != .off || namesMode else { return (.off, .off) }
    } else if let setting {
      return (setting, setting)
    } else if usual == .off {
      return (.off, .off)
    }

    if let first = required.first {
      // If a jump lets some users skip the rule that requires the finger, keep a mode that prompts them for the
      // password.
      if dictatesModes, canSkip(first) { return (usual == .off ? .passwordOnly : usual, .fingerOnly) }
      // If another rule of Whorl's comes before the required one, it must ask for the password instead of scanning.
      return (first == scanningByPlan.first ? .fingerOnly : .passwordOnly, .fingerOnly)
    }
    if dictatesModes { return (.passwordOnly, .passwordOnly) }
    // If a rule of Whorl's follows a password module, use `ask-first` there, so that Enter alone starts the reader.
    return (usual, usual == .passwordOnly && scanningByPlan.contains(where: followsPassword) ? .askFirst : usual)
  }

  /// The indices of Whorl's required rules, if the password alone cannot open the stack, as in gdm-fingerprint.
  /// Otherwise empty.
  private var requiredRulesOfFingerOnlyStack: [Int] {
    let required = scanningByPlan.filter { stack.rules[$0].control[.unavailable] != .ignore }
    return required.isEmpty || stack.admitsPasswordAlone ? [] : required
  }

  /// True if the rule at `index` is Whorl's first, and some user can reach a later rule of Whorl's without running it.
  private func canSkip(_ index: Int) -> Bool {
    guard index == scanningByPlan.first, scanningByPlan.count > 1 else { return false }
    let skips = Scenario.exists(for: stack) { scenario in
      _ = scenario.admits(.init(rightPassword: true), to: stack)
      return !scenario.called.contains(index) && scenario.called.contains(where: scanningByPlan.contains)
    }
    return skips ?? true
  }

  private func followsPassword(_ index: Int) -> Bool { stack.rules[..<index].contains(where: \.checksPassword) }

  // MARK: What a finger opens

  /// The sets of rules that can match in one run of the stack. Where the stack dictates the modes, the module scans at
  /// none of `scanningByPlan` after a match.
  package var possibleMatches: [Set<Int>] {
    guard dictatesModes else { return [Set(alwaysScanning + scanningByPlan)] }
    guard scanningByPlan.contains(where: secondFactors.contains) else { return [Set(alwaysScanning)] }
    return scanningByPlan.map { Set(alwaysScanning + [$0]) }
  }

  /// True if the stack admits a user who touches with an enrolled finger whenever the reader listens.
  package func admitsFinger(rightPassword: Bool, in scenario: Scenario) -> Bool {
    possibleMatches.contains { scenario.admits(.init(rightPassword: rightPassword, matchingAt: $0), to: stack) }
  }

  /// True if the finger is required beside the password, and never stands in for it. Refusing that finger would protect
  /// nothing, and would lock its owner out.
  package var isOnlySecondFactor: Bool {
    guard !secondFactors.isEmpty, !isUnclear else { return false }
    let standsIn = Scenario.exists(for: stack) { scenario in
      guard admitsFinger(rightPassword: false, in: scenario) else { return false }
      // The finger is still a second factor if the other factor is a security key, or a password module that Whorl does
      // not know.
      let hasOtherFactor =
        scenario.succeeded.contains { stack.rules[$0].mayBeFactor } || everyOtherFactorAbstained(in: scenario)
      let matches = scenario.succeeded.filter { stack.rules[$0].role == .finger }
      return !matches.isEmpty && !(hasOtherFactor && matches.allSatisfy(secondFactors.contains))
    }
    return standsIn == false
  }

  /// True if every module that checks another factor returned `PAM_IGNORE`, as a directory's module may for a user whom
  /// it does not know. A match has then not stood in for any of them.
  private func everyOtherFactorAbstained(in scenario: Scenario) -> Bool {
    let factors = stack.rules.indices.filter { stack.rules[$0].mayBeFactor || stack.rules[$0].checksPassword }
    return !factors.isEmpty && factors.allSatisfy(scenario.abstained.contains)
  }

  /// True if there is any scenario in which a match opens the stack with no password and no other factor.
  package var mayOpenByFingerAlone: Bool {
    var attempt = Scenario.Attempt(rightPassword: false, matchingAt: Set(alwaysScanning + scanningByPlan))
    attempt.hasOtherFactors = false
    return Scenario.exists(for: stack) { isAdmittedByMatch(attempt, in: $0) } == true
  }

  /// True if a match alone opens the stack now, whatever the modules that Whorl does not know would answer. `ask` gives
  /// the real answer of a rule whose role is `.condition`, and is called at most once for each such rule.
  package func opensByFingerAlone(asking ask: @escaping (PAMRule) -> PAMStatus) -> Bool {
    var answers: [Int: PAMStatus] = [:]
    var attempt = Scenario.Attempt(rightPassword: false, matchingAt: Set(alwaysScanning + scanningByPlan))
    attempt.unknownAnswersVary = true
    attempt.conditions = { index in
      let answer = answers[index] ?? ask(stack.rules[index])
      answers[index] = answer
      return answer
    }
    return Scenario.exists(for: stack) { !isAdmittedByMatch(attempt, in: $0) } == false
  }

  private func isAdmittedByMatch(_ attempt: Scenario.Attempt, in scenario: Scenario) -> Bool {
    !dictatesModes && scenario.admits(attempt, to: stack)
      && scenario.succeeded.contains(where: attempt.matches.contains)
  }
}

extension PAMStack {
  /// True if some user gets in with the right password and no finger, or if that cannot be told.
  package var admitsPasswordAlone: Bool {
    Scenario.exists(for: self) { $0.admits(.init(rightPassword: true), to: self) } ?? true
  }
}
