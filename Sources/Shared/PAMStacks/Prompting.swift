/// Who asks for the password in a stack, and what a cancelled prompt does.
extension PAMStack {
  /// Whether the stack would go on to the next module, and ask again, after the module's prompt was cancelled.
  package var ignoresCancel: Bool { rules.contains { $0.isWhorl && $0.control[.conversationError] != .die } }

  /// Whether a run may be suspended at the module and resumed hours later. The verdicts of the rules above it would be
  /// kept, so none of those may be a factor.
  package var canResumeAtModule: Bool {
    let lastWhorl = rules.lastIndex(where: \.isWhorl) ?? 0
    return rules[..<lastWhorl].allSatisfy { if case .constant = $0.role { true } else { $0.role == .condition } }
  }

  /// Whether pam_unix comes straight after the module. Nobody can then tell which of the two has asked for the password.
  package var unixAsksNext: Bool {
    zip(rules, rules.dropFirst()).contains { $0.isWhorl && $1.module == "pam_unix.so" }
  }

  /// Whether the module comes before the password modules, and so gets to hand a right password to the daemon.
  package var moduleSeesPassword: Bool {
    rules.prefix { !$0.checksPassword }.contains { $0.isWhorl && $0.mode != .fingerOnly && $0.mode != .off }
  }
}
