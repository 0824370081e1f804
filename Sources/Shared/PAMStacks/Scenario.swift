/// One way in which the modules of some stacks could answer: whether the directory knows this user, whether a guard
/// lets them by, whether they have their security key.
///
/// A module's answer is chosen when a run first reaches it, and holds for every later run in the same scenario. So a
/// stack can be compared with an edited copy, or with itself under a wrong password.
package final class Scenario {
  /// What the person at the prompt offers.
  package struct Attempt {
    var hasRightPassword: Bool
    /// The indices of the rules at which the person's finger matches.
    var matches: Set<Int>
    /// The names of password modules that accept the password, whatever the scenario and `hasRightPassword` say.
    package var acceptedBy: Set<String> = []
    /// True makes every module that Whorl does not know succeed, and false makes every one fail. Nil leaves each to the
    /// scenario.
    package var hasOtherFactors: Bool?
    /// Gives the real answer of a rule whose role is `.condition`, by the rule's index. Nil leaves the answer to the
    /// scenario.
    var conditions: ((Int) -> PAMStatus)?
    /// True lets each rule return any status, even if an earlier rule has asked the same module and got another. Rules
    /// whose role is `.finger` or `.constant` are not affected. A run that cannot succeed is not followed to its end.
    var allowsAnyStatus = false
    /// True lets a module that Whorl does not know answer differently at each of its rules.
    var unknownAnswersVary = false

    package init(rightPassword: Bool, matchingAt matches: Set<Int> = []) {
      self.hasRightPassword = rightPassword
      self.matches = matches
    }
  }

  /// The most scenarios that `exists` tries. Real stacks have up to a few hundred.
  private static let mostScenarios = 50_000
  /// Arguments that are ignored when rules are compared. pam-auth-update adds and drops them as modules come and go,
  /// and they change no module's verdict.
  private static let promptArguments = ["try_first_pass", "use_first_pass", "forward_pass", "use_authtok"]

  /// The indices of the rules that the latest run called, and of those among them that succeeded or abstained.
  private(set) var called: [Int] = []
  package private(set) var succeeded: [Int] = []
  private(set) var abstained: [Int] = []

  private let rules: [PAMRule]
  private lazy var hasReset = rules.contains { rule in PAMStatus.all.contains { rule.control[$0] == .reset } }
  /// The choices so far, in the order in which they came up. `advance` steps through every combination of them,
  /// changing the last one first.
  private var choices: [(taken: Int, count: Int)] = []
  private var answers: [String: Int] = [:]
  private var possibleStatuses: [String: [PAMStatus]] = [:]

  private init(rules: [PAMRule]) { self.rules = rules }

  /// True if there is a scenario in which `condition` holds. Returns nil if there are too many scenarios to try.
  package static func exists(for stacks: PAMStack..., where condition: (Scenario) -> Bool) -> Bool? {
    let scenario = Scenario(rules: stacks.flatMap(\.rules))
    for _ in 0..<mostScenarios {
      if condition(scenario) { return true }
      guard scenario.advance() else { return false }
    }
    return nil
  }

  /// Runs the stack in this scenario, and returns true if it lets the attempt in.
  package func admits(_ attempt: Attempt, to stack: PAMStack) -> Bool {
    called = []
    succeeded = []
    abstained = []
    let result = stack.runTellingFailure { index, hasFailed in
      // No status can save this run. Trying each would multiply the scenarios of a long stack past the limit.
      if attempt.allowsAnyStatus, hasFailed, !hasReset { return .authError }
      let rule = stack.rules[index]
      var status = status(of: rule, at: index, in: attempt)
      if rule.checksPassword, status == .success, !attempt.hasRightPassword { status = .authError }
      if attempt.acceptedBy.contains(rule.module) { status = .success }
      called.append(index)
      if status == .success { succeeded.append(index) }
      if status == .ignore { abstained.append(index) }
      return status
    }
    return result == .success
  }

  /// A yes-or-no choice of the caller's own. `exists` tries both values, and one name keeps its value within a
  /// scenario.
  package func flag(named name: String) -> Bool { choose(for: "flag " + name, among: 2) == 1 }

  private func status(of rule: PAMRule, at index: Int, in attempt: Attempt) -> PAMStatus {
    if rule.role == .condition, let conditions = attempt.conditions { return conditions(index) }
    switch rule.role {
    case .finger: return attempt.matches.contains(index) ? .success : .unavailable
    case .constant(let status): return status
    case .unknown where attempt.hasOtherFactors == true: return .success
    case .unknown where attempt.hasOtherFactors == false: return .authError
    case _ where attempt.allowsAnyStatus:
      return chooseStatus(for: "rule \(index)", among: Self.distinct(PAMStatus.all, under: [rule.control]))
    default:
      let question = Self.question(askedBy: rule)
      let key = attempt.unknownAnswersVary && rule.role == .unknown ? "rule \(index)" : question
      return chooseStatus(for: key, among: distinctStatuses(of: rule, for: question))
    }
  }

  private func chooseStatus(for question: String, among candidates: @autoclosure () -> [PAMStatus]) -> PAMStatus {
    let statuses = possibleStatuses[question] ?? candidates()
    possibleStatuses[question] = statuses
    return statuses[choose(for: question, among: statuses.count)]
  }

  /// A key made of the rule's module and the arguments that affect its verdict. Rules with the same key get the same
  /// answer within a scenario.
  private static func question(askedBy rule: PAMRule) -> String {
    let arguments = rule.checksPassword ? [] : rule.arguments.filter { !promptArguments.contains($0) }
    return ([rule.module] + arguments).joined(separator: " ")
  }

  /// The statuses that are worth trying for a question, given every rule that asks it.
  private func distinctStatuses(of rule: PAMRule, for question: String) -> [PAMStatus] {
    let controls = rules.filter { $0.module == rule.module && Self.question(askedBy: $0) == question }.map(\.control)
    return Self.distinct(Self.statuses(of: rule), under: controls)
  }

  /// Failures that all the controls treat alike are represented by one of them, which keeps the number of scenarios
  /// small.
  private static func distinct(_ candidates: [PAMStatus], under controls: [PAMControl]) -> [PAMStatus] {
    var statuses: [PAMStatus] = []
    for status in candidates {
      let isNew = !statuses.contains { known in known != .success && controls.allSatisfy { $0[known] == $0[status] } }
      if isNew { statuses.append(status) }
    }
    return statuses
  }

  private static func statuses(of rule: PAMRule) -> [PAMStatus] {
    switch rule.role {
    case .passwordUser: return [.success, .ignore]
    case .failureCounter: return [.authError, .ignore]
    default:
      // Leave out the statuses that cannot occur. Only an account stack asks for a new password, and pam_unix never
      // abstains, though a directory's module may.
      let impossible: [PAMStatus] =
        rule.module == "pam_unix.so" ? [.newPasswordRequired, .ignore] : [.newPasswordRequired]
      return PAMStatus.all.filter { !impossible.contains($0) }
    }
  }

  private func choose(for question: String, among count: Int) -> Int {
    if let answer = answers[question] { return answer }
    if answers.count == choices.count { choices.append((taken: 0, count: count)) }
    let answer = choices[answers.count].taken
    answers[question] = answer
    return answer
  }

  /// Moves on to the next scenario. Returns false after the last.
  private func advance() -> Bool {
    answers = [:]
    while let last = choices.popLast() {
      guard last.taken + 1 < last.count else { continue }
      choices.append((taken: last.taken + 1, count: last.count))
      return true
    }
    return false
  }
}
