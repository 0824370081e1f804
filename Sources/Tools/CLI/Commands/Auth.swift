import Whorl
import WhorlSystem
import WhorlWire

extension Command {
  static var auth: Command {
    let policies: [(String, AssuranceLevel)] = [("biometrics-or-passcode", .fingerOrPasscode), ("biometrics", .finger)]
    let levels: [(String, AssuranceLevel)] = [
      ("finger", .finger), ("passcode", .passcode), ("finger-and-passcode", .fingerAndPasscode),
      ("finger-and-code", .fingerAndCode),
    ]
    return Command(
      name: "auth", operands: "--reason TEXT", summary: tr("Ask the user to authenticate, for a script."),
      details: tr("Exit codes: 0 success, 3 failed, 4 lockout, 5 not enrolled, 6 not available, 7 no password set,")
        + "\n"
        + tr("8 cancelled, 9 fallback, 10 cancelled by the system, 11 cancelled by the program, 12 no way to prompt."),
      options: [
        Option("reason", tr("why, in words for the user"), value: "TEXT"),
        Option("policy", tr("what will do"), value: "POLICY", choices: policies.map(\.0)),
        Option("level", tr("what it takes, in place of a policy"), value: "LEVEL", choices: levels.map(\.0)),
        Option("fallback-title", tr("the label of the fallback; empty hides it"), value: "TEXT"),
        Option("cancel-title", tr("the label for cancelling"), value: "TEXT"), .user, .json,
      ]
    ) { call in
      guard let reason = call.arguments["reason"] else { throw UsageError(tr("%1 needs a value.", "--reason")) }
      let policy = try call.arguments["policy"].map { try Invocation.choose($0, tr("policy"), from: policies) }
      let level = try call.arguments["level"].map { try Invocation.choose($0, tr("level"), from: levels) }
      if let policy, let level, policy != level { throw UsageError(tr("Give --policy or --level, not both.")) }
      try call.request { (request) throws(Refusal) in
        try request.prove((level ?? policy ?? .fingerOrPasscode).alternatives, reason: reason)
      }
      call.report(.object(["outcome": .string("success")]), "")
    }
  }
}

extension Invocation {
  /// Runs a request through the Whorl library, which shows the system's prompt if one is needed.
  func request<Value>(_ work: (PendingRequest) throws(Refusal) -> Value) throws(Refusal) -> Value {
    let request = makeRequest()
    return try request.run { () throws(Refusal) in try work(request) }
  }

  func makeRequest() -> PendingRequest {
    var authenticator = Authenticator()
    authenticator.backend.user = user
    authenticator.fallbackTitle = arguments["fallback-title"]
    authenticator.cancelTitle = arguments["cancel-title"]
    return PendingRequest(by: authenticator)
  }
}
