import WhorlBus
import WhorlSystem
import WhorlWire

/// One method call of org.whorl.Whorl1, checked and in the daemon's terms.
package struct ProgramCall: Sendable {
  private enum Action {
    case checkAvailability([Factors])
    case authenticate([Factors])
    case store(ItemName, AccessRule, SecretBytes)
    case has(ItemName)
    case release(ItemName)
    case delete(ItemName)
  }

  /// The two policies, and then the levels, of `whorl auth`, each with the sets of factors that satisfy it.
  private static let policies: [(String, [Factors])] = [
    ("biometrics-or-passcode", [.finger, .passcode]), ("biometrics", [.finger]), ("passcode", [.passcode]),
    ("finger-and-passcode", [[.finger, .passcode]]), ("finger-and-code", [[.finger, .code]]),
  ]

  private let action: Action
  private let mayPrompt: Bool
  /// The name under which `Cancel` finds this call.
  let handle: String
  /// The program's words for the prompt.
  package private(set) var wanted = WantedPrompt()

  /// `arguments` has the types that the interface lists for `method`.
  package init(_ method: String, _ arguments: BusValue) throws(Refusal) {
    func text(_ index: Int) -> String { arguments[index].text ?? "" }
    let entries = (arguments.elements.last?.elements ?? []).map { ($0[0].text ?? "", $0[1].text ?? "") }
    let options = Dictionary(entries) { $1 }
    let known = ["handle", "interactive", "cancel-title", "fallback-title"] + (method == "StoreSecret" ? ["rule"] : [])
    // Refuse an unknown option, or a mistyped "rule" would store a secret under another rule than its owner meant.
    for name in options.keys { _ = try Self.choose(name, from: known.map { ($0, ()) }) }
    let name = ItemName(service: text(0), account: text(1))

    switch method {
    case "CheckAvailability":
      action = .checkAvailability(try Self.choose(text(0), from: Array(Self.policies.prefix(2))))
    case "Authenticate":
      action = .authenticate(try Self.choose(text(0), from: Self.policies))
      wanted.reason = Self.oneLine(text(1))
      guard wanted.reason != nil else { throw Refusal(.emptyReason) }
    case "StoreSecret":
      let rule = try Self.choose(options["rule"] ?? "user-presence", from: AccessRule.named)
      action = .store(name, rule, arguments[2].bytes ?? SecretBytes())
    case "HasSecret": action = .has(name)
    case "ReleaseSecret":
      action = .release(name)
      wanted.reason = Self.oneLine(text(2))
    case "DeleteSecret": action = .delete(name)
    default: throw Refusal(.unsupported)
    }
    mayPrompt = try Self.choose(options["interactive"] ?? "true", from: [("true", true), ("false", false)])
    handle = options["handle"] ?? ""
    wanted.cancelTitle = options["cancel-title"]?.printable(limit: 60)
    wanted.fallbackTitle = options["fallback-title"]?.printable(limit: 60)
  }

  /// A Flatpak's secrets have services of their own, so that no name which it gives can reach another program's.
  package func request(fromFlatpak id: String?) throws(Refusal) -> Request {
    func own(_ given: ItemName) throws(Refusal) -> ItemName {
      guard !given.service.isEmpty else { throw Refusal(.badRequest, tr("a secret needs a service")) }
      let name = ItemName(service: (id.map(ItemName.servicePrefix) ?? "") + given.service, account: given.account)
      try ItemInfo(name: name, rule: .unrestricted).checkSizes(with: nil)
      return name
    }
    let operation: Operation
    switch action {
    case .checkAvailability: return Request(.status, prompt: .none)
    case .authenticate(let alternatives): operation = .authenticate(Challenge(alternatives))
    case .store(let name, let rule, let value):
      let info = ItemInfo(name: try own(name), rule: rule)
      try info.checkSizes(with: value)
      operation = .storeSecret(info, value: value, replacing: true)
    case .has(let name): operation = .describeSecret(try own(name))
    case .release(let name): operation = .readSecret(try own(name))
    case .delete(let name): operation = .deleteSecret(try own(name))
    }
    return Request(operation, prompt: mayPrompt ? .dialog : .none)
  }

  /// The method's results.
  func results(of result: Result<Reply, Refusal>) throws(Refusal) -> [BusValue] {
    switch (action, result) {
    case (.has, .failure(let refusal)) where [.itemNotFound, .itemDamaged].contains(refusal.cause):
      return [.bool(false)]
    case (_, .failure(let refusal)): throw refusal.cause == .proofMissing ? Refusal(.notInteractive) : refusal
    case (.has, .success(.item(let info, _))): return [.bool(info.isUsable)]
    case (.release, .success(.item(_, let value?))): return [.bytes(value)]
    case (.checkAvailability(let alternatives), .success(.status(let status))):
      let needsFinger = alternatives.allSatisfy { $0.contains(.finger) }
      if let obstacle = needsFinger ? status.biometrics : status.biometricsOrPasscode { throw obstacle }
      return []
    case (.authenticate, .success(.authenticated)), (.store, .success(.done)), (.delete, .success(.done)): return []
    default: throw Refusal(.unsupported)
    }
  }

  private static func oneLine(_ text: String) -> String? {
    let words = text.printable(limit: 300).words
    return words.isEmpty ? nil : words.joined(separator: " ")
  }

  private static func choose<Value>(_ word: String, from table: [(String, Value)]) throws(Refusal) -> Value {
    guard let value = table.first(where: { $0.0 == word })?.1 else {
      let names = table.map(\.0).joined(separator: ", ")
      throw Refusal(.badRequest, tr("“%1” is not one of %2", word.printable(limit: 60), names))
    }
    return value
  }
}
