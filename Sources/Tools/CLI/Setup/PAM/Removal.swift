import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// How to take pam_whorl.so out of every PAM file, so that nobody is locked out and nobody new gets in. No rule is
/// added or deleted, so the jumps of other rules stay right.
package struct Removal {
  /// What takes the place of one of Whorl's rules. The earlier ones change less, and are tried first.
  private enum Replacement: CaseIterable {
    /// It fails, as the module does with no daemon.
    case failing
    /// It has no effect.
    case ignored
    /// It succeeds, as at a match.
    case succeeding
  }

  /// A rule's place, the same by whichever link or include it is reached.
  private struct Place: Hashable {
    let path: String
    let line: Int

    init(_ rule: PAMRule) {
      path = Files.realPath(rule.path)
      line = rule.line
    }
  }

  /// Beyond this many rules in one stack, there are too many combinations to try.
  private static let mostRulesToVary = 6

  /// The files to write.
  package private(set) var files: [PAMFile] = []
  /// What the user loses by this, and what stays in place.
  package private(set) var warnings: [String] = []

  private let base: PAMFolders
  private let prefersFprintd: (PAMFile) -> Bool
  private var originals: [String: PAMFile] = [:]
  private var choices: [Place: Replacement] = [:]
  /// The rules of the stacks that can be evaluated.
  private var editable: Set<Place> = []
  /// The rules that a stack which cannot be evaluated also uses.
  private var usedByUnclearStacks: Set<Place> = []

  /// `before` are the auth stacks as they were, and `base` the files to edit, which other steps may have changed
  /// already. Throws, and names the file, if there is no safe way.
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

  /// A mistyped rule that refuses everybody is judged as the required finger that it was meant to be. Otherwise its
  /// replacement would go on refusing everybody.
  private func asMeant(_ stack: PAMStack) -> PAMStack {
    let corrected = stack.files.map { file in
      let mistakes = file.rules.filter(\.refusesEverybody)
      return file.applying(mistakes.map { .replace($0, control: "required", module: "pam_whorl.so mode=finger-only") })
    }
    return stack.rules.contains(where: \.refusesEverybody)
      ? PAMStack(of: stack.service, in: base.replacing(corrected)) : stack
  }

  /// A required finger is simply dropped if that is safe. Otherwise the factor that it stood in for is required again.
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

  /// The present choices come first. A rule with no entry is `failing`.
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
    // These run beside a stack for the password.
    guard HostKind.automaticMode(for: stack.service) != .fingerOnly else { return }
    guard HostKind(service: stack.service) == .other else {
      throw Failure(
        tr(
          "The PAM service %1 takes only a finger, and would let nobody in without Whorl. Give it a password module in %2.",
          stack.service, Self.place(ofRuleIn: stack)))
    }
    warnings.append(tr("%1 takes only a finger, and will let nobody in.", stack.service))
  }

  /// The rule that the stack is least able to do without.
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
      // The module has nothing to offer the other kinds of stack, so there libpam finds it unknown.
      let action = rule.control[rule.kind == .auth ? .unavailable : .moduleUnknown]
      let control = "[default=\(action.text)]"
      // In pam_setcred, libpam passes on the status of a module that has jumped, so that one must not fail.
      if case .jump = action { return .replace(rule, control: control, module: "pam_permit.so") }
      let keepsControl = rule.kind == .auth && rule.control[.authError] == action
      return .replace(rule, control: keepsControl ? nil : control, module: "pam_deny.so")
    }
  }
}
