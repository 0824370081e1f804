/// Who asks for the password in a stack, and what a cancelled prompt does.
extension PAMStack {
  /// True if the stack would go on to the next module, and ask again, after pam_whorl's prompt was cancelled.
  package var ignoresCancel: Bool { rules.contains { $0.isWhorl && $0.control[.conversationError] != .die } }

  /// True if it is safe to suspend the stack at pam_whorl and resume it hours later. libpam would keep the verdicts of
  /// the rules above pam_whorl, so none of those may check a factor.
  package var canResumeAtModule: Bool {
    let lastWhorl = rules.lastIndex(where: \.isWhorl) ?? 0
    return rules[..<lastWhorl].allSatisfy { if case .constant = $0.role { true } else { $0.role == .condition } }
  }

  /// True if pam_unix comes straight after pam_whorl. pam_whorl can then ask for the password in its place, and the
  /// user sees no difference.
  package var unixAsksNext: Bool {
    zip(rules, rules.dropFirst()).contains { $0.isWhorl && $1.module == "pam_unix.so" }
  }

  /// True if pam_whorl comes before the password modules, in a mode that lets it relay a right password to the daemon.
  package var moduleSeesPassword: Bool {
    rules.prefix { !$0.checksPassword }.contains { $0.isWhorl && $0.mode != .fingerOnly && $0.mode != .off }
  }
}
