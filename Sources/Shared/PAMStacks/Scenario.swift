/// One way in which the modules of some stacks could answer: whether the directory knows this user, whether a guard
/// lets them by, whether they have their security key.
///
/// A module's answer is chosen when a run first reaches it, and holds for every later run in the same scenario. So a
/// stack can be compared with an edited copy, or with itself under a wrong password.
package final class Scenario {
  /// What the person at the prompt offers.
  package struct Attempt {
    var hasRightPassword: Bool
    /// The indices of the rules at which their finger matches.
    var matches: Set<Int>
    /// These password modules accept the password, whatever the scenario and `hasRightPassword` say.
    package var acceptedBy: Set<String> = []
    /// If set, every module that Whorl does not know succeeds, or every one fails.
    package var hasOtherFactors: Bool?
    /// If set, it gives the real answer of each rule whose role is `.condition`, by the rule's index.
    var conditions: ((Int) -> PAMStatus)?

    package init(rightPassword: Bool, matchingAt matches: Set<Int> = []) {
      self.hasRightPassword = rightPassword
      self.matches = matches
    }
  }

  /// Real stacks have up to a few hundred.
  private static let mostScenarios = 50_000
  /// pam-auth-update adds and drops these as modules come and go, and they change no module's verdict.
  private static let promptArguments = ["try_first_pass", "use_first_pass", "forward_pass", "use_authtok"]

  /// The indices of the rules that the latest run called, and of those among them that succeeded or abstained.
  private(set) var called: [Int] = []
  package private(set) var succeeded: [Int] = []
  private(set) var abstained: [Int] = []

  private let rules: [PAMRule]
  /// The choices so far, in the order in which they came up. `advance` counts through them like an odometer.
  private var choices: [(taken: Int, count: Int)] = []
  private var answers: [String: Int] = [:]
  private var possibleStatuses: [String: [PAMStatus]] = [:]

  private init(rules: [PAMRule]) { self.rules = rules }

  /// Whether there is a scenario in which `condition` holds. Returns nil if there are too many to try.
  package static func exists(for stacks: PAMStack..., where condition: (Scenario) -> Bool) -> Bool? {
    let scenario = Scenario(rules: stacks.flatMap(\.rules))
    for _ in 0..<mostScenarios {
      if condition(scenario) { return true }
      guard scenario.advance() else { return false }
    }
    return nil
  }

  /// Whether the stack lets this attempt in.
  package func admits(_ attempt: Attempt, to stack: PAMStack) -> Bool {
    called = []
    succeeded = []
    abstained = []
    let result = stack.run { index in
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

  /// A further yes or no that belongs to the scenario.
  package func flag(named name: String) -> Bool { choose(for: "flag " + name, among: 2) == 1 }

  private func status(of rule: PAMRule, at index: Int, in attempt: Attempt) -> PAMStatus {
    if rule.role == .condition, let conditions = attempt.conditions { return conditions(index) }
    switch rule.role {
    case .finger: return attempt.matches.contains(index) ? .success : .unavailable
    case .constant(let status): return status
    case .unknown where attempt.hasOtherFactors == true: return .success
    case .unknown where attempt.hasOtherFactors == false: return .authError
    default:
      let question = Self.question(askedBy: rule)
      let statuses = possibleStatuses[question] ?? distinctStatuses(of: rule, for: question)
      possibleStatuses[question] = statuses
      return statuses[choose(for: question, among: statuses.count)]
    }
  }

  /// Rules that ask the same question get the same answer.
  private static func question(askedBy rule: PAMRule) -> String {
    let arguments = rule.checksPassword ? [] : rule.arguments.filter { !promptArguments.contains($0) }
    return ([rule.module] + arguments).joined(separator: " ")
  }

  /// One status for each way in which the controls of the rules with this question treat a status.
  private func distinctStatuses(of rule: PAMRule, for question: String) -> [PAMStatus] {
    let controls = rules.filter { $0.module == rule.module && Self.question(askedBy: $0) == question }.map(\.control)
    var statuses: [PAMStatus] = []
    for status in Self.statuses(of: rule) {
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
      // Only an account stack asks for a new password. pam_unix never abstains, as a directory's module may.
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
