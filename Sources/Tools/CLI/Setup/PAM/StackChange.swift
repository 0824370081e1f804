import WhorlPAMStacks

/// Compares one service's stack before and after an edit. No file is written until these checks have passed, and a
/// check that cannot be decided gives the answer that stops the edit.
package struct StackChange {
  package let before: FingerPlacement
  package let after: FingerPlacement

  package init(from before: PAMStack, to after: PAMStack) {
    self.before = FingerPlacement(in: before)
    self.after = FingerPlacement(in: after)
  }

  private static var rightPassword: Scenario.Attempt { .init(rightPassword: true) }
  private static var wrongPassword: Scenario.Attempt { .init(rightPassword: false) }

  private func mayHappen(_ condition: (Scenario) -> Bool) -> Bool {
    let becameUnclear = after.stack.problem != nil && before.stack.problem == nil
    return becameUnclear || Scenario.exists(for: before.stack, after.stack, where: condition) ?? true
  }

  // MARK: Putting the module in

  /// True if nobody gets in with fewer kinds of proof, except that a finger stands in for a password, and everybody
  /// who got in still does.
  package var isSafeToEnable: Bool {
    let attempts = attemptsByPassword
    return !mayHappen { scenario in
      let passwordSufficed = attempts.contains { scenario.admits($0, to: before.stack) }
      return [true, false].contains { isRight in
        let attempt = Scenario.Attempt(rightPassword: isRight)
        guard scenario.admits(attempt, to: before.stack) == scenario.admits(attempt, to: after.stack) else {
          return true
        }
        let didOpen = before.admitsFinger(rightPassword: isRight, in: scenario)
        let opens = after.admitsFinger(rightPassword: isRight, in: scenario)
        return opens ? !didOpen && !passwordSufficed : didOpen && isRight && !passwordSufficed
      }
    }
  }

  /// The attempts with a password alone: the right password, one that every password module accepts, and for each
  /// module one that only it accepts. The forced ones are needed because whoever has a finger has an account, even in a
  /// scenario in which no module knows that account.
  private var attemptsByPassword: [Scenario.Attempt] {
    let modules = Set(before.stack.rules.filter(\.checksPassword).map(\.module))
    return [Self.rightPassword]
      + ([modules] + modules.sorted().map { [$0] }).map { accepting in
        var attempt = Self.wrongPassword
        attempt.acceptedBy = accepting
        return attempt
      }
  }

  /// True if a match at one of Whorl's rules gets in wherever the right password did.
  package var fingerReplacesPassword: Bool {
    let matches = Set(after.stack.rules.indices.filter { after.stack.rules[$0].isWhorl })
    return !mayHappen { scenario in
      scenario.admits(Self.rightPassword, to: before.stack)
        && !scenario.admits(.init(rightPassword: false, matchingAt: matches), to: after.stack)
        && scenario.succeeded.contains(where: matches.contains)
    }
  }

  // MARK: Taking the module out

  /// True if the right password gets in wherever it was needed, a wrong one gets in nowhere new, and no factor but
  /// Whorl's finger is dropped.
  package var isSafeToDisable: Bool {
    guard !leavesNobodyToAsk else { return false }
    return !mayHappen { scenario in
      if scenario.admits(Self.wrongPassword, to: after.stack), !scenario.admits(Self.wrongPassword, to: before.stack) {
        return true
      }
      if scenario.admits(Self.rightPassword, to: before.stack), !scenario.admits(Self.rightPassword, to: after.stack) {
        return true
      }
      if opensAnew(rightPassword: true, in: scenario) || opensAnew(rightPassword: false, in: scenario) { return true }
      let neededBoth = before.possibleMatches.contains { matches in
        scenario.admits(.init(rightPassword: true, matchingAt: matches), to: before.stack)
          && !scenario.admits(.init(rightPassword: false, matchingAt: matches), to: before.stack)
      }
      return neededBoth && !takesPassword(in: scenario) && !takesPassword(in: scenario, withOtherFactors: true)
    }
  }

  /// True if the password gets in wherever it was accepted beside a finger, with nothing else in the finger's place.
  package var waivesFinger: Bool {
    !mayHappen { scenario in
      let wasAccepted = before.possibleMatches.contains { matches in
        scenario.admits(.init(rightPassword: true, matchingAt: matches), to: before.stack)
          && scenario.succeeded.contains { before.stack.rules[$0].checksPassword }
      }
      return wasAccepted && !takesPassword(in: scenario)
    }
  }

  /// True if somebody could get in before, and nobody can afterwards.
  package var shutsEverybodyOut: Bool {
    func isOpen(_ placement: FingerPlacement) -> Bool {
      Scenario.exists(for: placement.stack) { placement.admitsFinger(rightPassword: true, in: $0) } ?? true
    }
    return isOpen(before) && !isOpen(after) && !after.stack.admitsPasswordAlone
  }

  private func opensAnew(rightPassword isRight: Bool, in scenario: Scenario) -> Bool {
    func opens(_ placement: FingerPlacement) -> Bool {
      scenario.admits(.init(rightPassword: isRight), to: placement.stack)
        || placement.admitsFinger(rightPassword: isRight, in: scenario)
    }
    return opens(after) && !opens(before)
  }

  /// True if the right password gets into the edited stack. A finger that pam_fprintd requires is assumed to match,
  /// since it is another factor and is not being removed.
  private func takesPassword(in scenario: Scenario, withOtherFactors: Bool = false) -> Bool {
    var attempt = Scenario.Attempt(rightPassword: true, matchingAt: Set(after.secondFactors))
    attempt.hasOtherFactors = withOtherFactors ? true : nil
    return scenario.admits(attempt, to: after.stack)
  }

  /// True if removing Whorl's rule would leave no module to ask for the password. A module with `use_first_pass` never
  /// asks, and may have relied on Whorl's rule to do so.
  private var leavesNobodyToAsk: Bool {
    let first = after.stack.rules.first { $0.role.mayCheckPassword }
    return before.stack.moduleSeesPassword && first?.arguments.contains("use_first_pass") == true
  }
}
