import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// How to take pam_whorl.so out of every PAM file, so that nobody is locked out and nobody new gets in. No rule is
/// added or deleted, so the jumps of other rules stay right.
package struct Removal {
  /// What takes the place of one of Whorl's rules. The earlier cases change less, and are tried first.
  private enum Replacement: CaseIterable {
    /// A rule that fails, as pam_whorl.so does when there is no daemon.
    case failing
    /// A rule that has no effect.
    case ignored
    /// A rule that succeeds, as pam_whorl.so does at a match.
    case succeeding
  }

  /// A rule's file and line. It is the same whichever link or include the rule is reached through.
  private struct Place: Hashable {
    let path: String
    let line: Int

    init(_ rule: PAMRule) {
      path = Files.realPath(rule.path)
      line = rule.line
    }
  }

  /// The most rules in one stack for which every replacement is tried. More would give too many combinations.
  private static let mostRulesToVary = 6

  /// The files to write.
  package private(set) var files: [PAMFile] = []
  /// Warnings for the user: what the removal loses, and which of Whorl's rules have to stay.
  package private(set) var warnings: [String] = []

  private let base: PAMFolders
  private let prefersFprintd: (PAMFile) -> Bool
  private var originals: [String: PAMFile] = [:]
  private var choices: [Place: Replacement] = [:]
  /// Whorl's rules in the stacks that can be evaluated. Only these are replaced.
  private var editable: Set<Place> = []
  /// Whorl's rules that are used by a stack which cannot be evaluated.
  private var usedByUnclearStacks: Set<Place> = []

  /// Plans the removal. `before` are the auth stacks as they were, and `base` the files to edit, which other steps may
  /// have changed already. Throws an error that names the file if there is no safe way.
  package init(
    from before: [PAMStack], in base: PAMFolders, prefersFprintd: @escaping (PAMFile) -> Bool = { _ in false }
  )
    throws
  {
    self.base = base
    self.prefersFprintd = prefersFprintd
    for service in base.services {
      for kind in [PAMRule.Kind.auth, .account, .password, .session] {
        try collect(PAMStack(kind, of: service, in: base))
      }
    }

    var settled: [PAMStack] = []
    for stack in before.filter({ $0.problem == nil && $0.rules.contains(where: \.isWhorl) }).map(asMeant) {
      try settle(stack, keeping: settled)
      settled.append(stack)
    }
    files = editedFiles(under: choices)
    for stack in settled { try noteLosses(of: change(of: stack, under: choices)) }
    let kept = usedByUnclearStacks.subtracting(editable).map(\.path)
    warnings += Set(kept).sorted().map { tr("%1 cannot be evaluated, so its rule for pam_whorl.so stays.", $0) }
  }

  // MARK: Finding the rules

  private mutating func collect(_ stack: PAMStack) throws {
    guard let problem = stack.problem else {
      let places = stack.rules.filter(\.isWhorl).map(Place.init)
      editable.formUnion(places)
      for file in stack.files where places.contains(where: { $0.path == Files.realPath(file.path) }) {
        originals[Files.realPath(file.path)] = file
      }
      return
    }
    let rules = stack.rules.filter(\.isWhorl)
    let hidesRule = stack.files.contains { $0.problem != nil && $0.mentions("pam_whorl.so") }
    let isIgnorable = rules.allSatisfy { $0.control[.unavailable] == .ignore && $0.control[.moduleUnknown] == .ignore }
    let isNeeded =
      !rules.isEmpty
      && (!isIgnorable || !stack.admitsPasswordAlone || !FingerPlacement(in: stack).secondFactors.isEmpty)
    guard !hidesRule, !isNeeded else {
      throw Failure(
        tr(
          "The PAM service %1 may need pam_whorl.so, and cannot be evaluated (%2). Correct that file, or take the module out by hand.",
          stack.service, problem.text))
    }
    usedByUnclearStacks.formUnion(rules.map(Place.init))
  }

  // MARK: Choosing

  /// Returns the stack with each mistyped rule that refuses everybody corrected to the required finger that it was
  /// meant to be. Otherwise the rule's replacement would go on refusing everybody.
  private func asMeant(_ stack: PAMStack) -> PAMStack {
    let corrected = stack.files.map { file in
      let mistakes = file.rules.filter(\.refusesEverybody)
      return file.applying(mistakes.map { .replace($0, control: "required", module: "pam_whorl.so mode=finger-only") })
    }
    return stack.rules.contains(where: \.refusesEverybody)
      ? PAMStack(of: stack.service, in: base.replacing(corrected)) : stack
  }

  /// Chooses the replacements for one stack, such that the stacks in `settled` stay safe too. A required finger is
  /// simply dropped if that is safe. Otherwise the factor that the finger stood in for is required again.
  private mutating func settle(_ stack: PAMStack, keeping settled: [PAMStack]) throws {
    let candidates = combinations(for: stack)
    func isSafe(_ candidate: [Place: Replacement]) -> Bool {
      let affected = candidate == choices ? [stack] : [stack] + settled
      return affected.allSatisfy { change(of: $0, under: candidate).isSafeToDisable }
    }
    let waiving = candidates.first { candidate in
      candidate.allSatisfy { $1 != .succeeding || choices[$0] == .succeeding }
        && change(of: stack, under: candidate).waivesFinger && isSafe(candidate)
    }
    guard let chosen = waiving ?? candidates.first(where: isSafe) else {
      throw Failure(
        tr(
          "Without pam_whorl.so, the PAM service %1 would refuse the right password or let in somebody new. Take the module out of %2 by hand.",
          stack.service, Self.place(ofRuleIn: stack)))
    }
    choices = chosen
  }

  /// Returns every combination of replacements for the stack's rules, beginning with the present choices. A rule with
  /// no entry counts as `failing`.
  private func combinations(for stack: PAMStack) -> [[Place: Replacement]] {
    var places: [Place] = []
    for place in PAMStack(of: stack.service, in: base).rules.filter(\.isWhorl).map(Place.init)
    where !places.contains(place) && !usedByUnclearStacks.contains(place) {
      places.append(place)
    }
    return places.prefix(Self.mostRulesToVary).reduce([choices]) { combinations, place in
      combinations
        + Replacement.allCases.filter { $0 != choices[place] ?? .failing }.flatMap { replacement in
          combinations.map { $0.merging([place: replacement]) { $1 } }
        }
    }
  }

  private func change(of stack: PAMStack, under choices: [Place: Replacement]) -> StackChange {
    StackChange(from: stack, to: PAMStack(of: stack.service, in: base.replacing(editedFiles(under: choices))))
  }

  private mutating func noteLosses(of change: StackChange) throws {
    let stack = change.before.stack
    guard change.shutsEverybodyOut else {
      if change.before.secondFactors.contains(where: { stack.rules[$0].isWhorl }) {
        warnings.append(tr("%1 will no longer require a finger beside the password.", stack.service))
      }
      return
    }
    // A finger-only service such as gdm-fingerprint runs beside another stack for the password, so nobody is shut out.
    guard HostKind.automaticMode(for: stack.service) != .fingerOnly else { return }
    guard HostKind(service: stack.service) == .other else {
      throw Failure(
        tr(
          "The PAM service %1 takes only a finger, and would let nobody in without Whorl. Give it a password module in %2.",
          stack.service, Self.place(ofRuleIn: stack)))
    }
    warnings.append(tr("%1 takes only a finger, and will let nobody in.", stack.service))
  }

  /// Returns the file and line to name in an error: those of the Whorl rule that the stack can least do without.
  private static func place(ofRuleIn stack: PAMStack) -> String {
    let rules = stack.rules.filter(\.isWhorl)
    guard let rule = rules.first(where: { $0.control[.unavailable] != .ignore }) ?? rules.first else { return "" }
    return tr("%1, line %2", rule.path, String(rule.line))
  }

  // MARK: Editing

  private func editedFiles(under choices: [Place: Replacement]) -> [PAMFile] {
    originals.sorted { $0.key < $1.key }.map { _, file in
      file.applying(
        file.rules.filter { editable.contains(Place($0)) }.map { rule in
          prefersFprintd(file)
            ? .rename(rule, module: "pam_fprintd.so") : Self.edit(of: rule, to: choices[Place(rule)] ?? .failing)
        })
    }
  }

  private static func edit(of rule: PAMRule, to replacement: Replacement) -> PAMEdit {
    switch replacement {
    case .succeeding: return .replace(rule, control: nil, module: "pam_permit.so")
    case .ignored: return .replace(rule, control: "[default=ignore]", module: "pam_deny.so")
    case .failing:
      // Keep the action that the rule takes when the module cannot help.
      let action =
        switch rule.kind {
        case .auth: rule.control[.unavailable]
        case .password: rule.control[.ignore]
        // The module has no function for the other kinds, and libpam reports that as "module unknown".
        default: rule.control[.moduleUnknown]
        }
      let control = "[default=\(action.text)]"
      // For a jump, use pam_permit. In pam_setcred, libpam passes on the status of a module that has jumped, so that
      // module must not fail.
      if case .jump = action { return .replace(rule, control: control, module: "pam_permit.so") }
      let keepsControl = rule.kind == .auth && rule.control[.authError] == action
      return .replace(rule, control: keepsControl ? nil : control, module: "pam_deny.so")
    }
  }
}
