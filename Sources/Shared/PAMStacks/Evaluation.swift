/// Whorl's only evaluator of PAM stacks. It follows libpam's `_pam_dispatch_aux`, and the tests compare the two.
extension PAMStack {
  /// What the stack would return if it ended here.
  private enum Verdict: Equatable {
    case undecided
    /// An `ok` or a `done` action has made this status the stack's result. The status itself may still be a failure.
    case passed(PAMStatus)
    case failed(PAMStatus)

    var isFailure: Bool { self != .undecided && self != .passed(.success) }
  }

  /// Runs the stack. `status` is asked for each module that libpam would call, by the index of its rule.
  package func run(status: (Int) -> PAMStatus) -> PAMStatus { runTellingFailure { index, _ in status(index) } }

  /// Like `run`, but also tells `status` whether the stack has failed already. Only a `reset` can undo that.
  func runTellingFailure(status: (_ index: Int, _ hasFailed: Bool) -> PAMStatus) -> PAMStatus {
    switch run(steps, from: .undecided, status: status) {
    case .undecided, .failed(.success), .failed(.ignore): .permissionDenied
    case .passed(let result), .failed(let result): result
    }
  }

  /// Runs the steps of the stack or of one substack. `done`, `die`, `reset` and jumps act only within their own
  /// substack.
  private func run(_ steps: [Step], from start: Verdict, status: (Int, Bool) -> PAMStatus) -> Verdict {
    var verdict = start
    var rest = steps[...]
    while let step = rest.popFirst() {
      switch step {
      case .substack(let inner): verdict = run(inner, from: verdict, status: status)
      case .rule(let index):
        let result = rules[index].form == .module ? status(index, verdict.isFailure) : .permissionDenied
        let action = rules[index].control[result]
        switch action {
        case .ignore: break
        case .reset: verdict = start
        case .ok, .done:
          if !verdict.isFailure { verdict = .passed(result) }
          if action == .done, case .passed = verdict { return verdict }
        case .bad, .die:
          if case .failed = verdict {} else { verdict = .failed(result) }
          if action == .die { return verdict }
        case .jump(let count):
          if count > rest.count { return .failed(.permissionDenied) }
          rest = rest.dropFirst(count)
        }
      }
    }
    return verdict
  }
}
