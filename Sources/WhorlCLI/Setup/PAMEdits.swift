import WhorlSystem
import WhorlWire

/// Changes to the text of one PAM service. Every line that is not changed keeps its bytes, and no rule is added or
/// removed, so the jumps of other rules stay right.
package enum PAMEdits {
  package static func replacingFprintd(in text: String) -> String {
    rewrite(text) { rule, _ in
      rule.kind == "auth" && rule.module == "pam_fprintd.so" ? (rule.control, "pam_whorl.so") : nil
    }
  }

  /// `module` takes Whorl's place. With pam_deny, a line acts as Whorl's does with no daemon; but a finger that was
  /// required beside the password is waived, so that the password still works.
  package static func removingWhorl(from text: String, inFavourOf module: String = "pam_deny.so") -> String {
    rewrite(text) { rule, later in
      guard rule.isWhorl else { return nil }
      let isWaived = rule.isRequired && module == "pam_deny.so" && PAMStack(rules: later).isGuardedByPassword
      return (isWaived ? "[default=ignore]" : rule.control, module)
    }
  }

  /// The line to add to a file that has password modules, and the line that it goes above.
  package static func advice(for text: String) -> (line: String, above: String)? {
    let rules = text.lines.compactMap { line in
      PAMRule(line).flatMap { $0.kind == "auth" ? (line: line, rule: $0) : nil }
    }
    guard !rules.contains(where: \.rule.isWhorl), var index = rules.firstIndex(where: \.rule.checksPassword) else {
      return nil
    }
    // A success goes where the password module's own success goes, which is one line further from here.
    var jump = Int(rules[index].rule.action(onSuccess: true)).map { $0 + 1 }
    // Rules just above that may skip the password module keep their aim if the line goes above them.
    while index > 0, [true, false].contains(where: { Int(rules[index - 1].rule.action(onSuccess: $0)) != nil }) {
      (index, jump) = (index - 1, jump.map { $0 + 1 })
    }
    let success =
      jump.map(String.init)
      ?? (rules[index...].contains { $0.rule.checksPassword && $0.rule.isRequired } ? "1" : "done")
    return ("auth [success=\(success) conv_err=die default=ignore] pam_whorl.so", rules[index].line.trimmed)
  }

  private static func rewrite(
    _ text: String, _ change: (PAMRule, ArraySlice<PAMRule>) -> (control: String, module: String)?
  ) -> String {
    let lines = text.utf8.split(separator: 0x0A, omittingEmptySubsequences: false).map {
      String(decoding: $0, as: UTF8.self)
    }
    var later = lines.compactMap(PAMRule.init)[...]
    return lines.map { line in
      guard PAMRule(line) != nil, let rule = later.popFirst(), let (control, module) = change(rule, later) else {
        return line
      }
      return [line.words[0], control, module].joined(separator: "\t")
    }.joined(separator: "\n")
  }
}
