/// A rule's second word: what the stack does for each status of the module. See pam.conf(5).
package struct PAMControl: Equatable, Sendable {
  package enum Action: Hashable, Sendable {
    case ignore, ok, done, bad, die, reset
    /// Skips that many of the rules that follow.
    case jump(Int)

    package var text: String { if case .jump(let count) = self { String(count) } else { "\(self)" } }
  }

  /// The control that libpam uses in place of one that it cannot parse: every status is `bad`.
  static let alwaysBad = PAMControl(default: .bad)

  private static let keywords: [String: PAMControl] = [
    "required": PAMControl(default: .bad, [.success: .ok, .newPasswordRequired: .ok, .ignore: .ignore]),
    "requisite": PAMControl(default: .die, [.success: .ok, .newPasswordRequired: .ok, .ignore: .ignore]),
    "sufficient": PAMControl(default: .ignore, [.success: .done, .newPasswordRequired: .done]),
    "optional": PAMControl(default: .ignore, [.success: .ok, .newPasswordRequired: .ok]),
  ]

  private static let statusNames = PAMStatus.names + ["default"]
  private static let namedActions: [Action] = [.ignore, .ok, .done, .bad, .die, .reset]
  private static let actionNames = ["ignore", "ok", "done", "bad", "die", "reset"]

  /// Indexed by the status's raw value.
  private let actions: [Action]

  package subscript(status: PAMStatus) -> Action { actions[status.rawValue] }

  private init(default other: Action, _ named: [PAMStatus: Action] = [:]) {
    actions = PAMStatus.names.indices.map { named[PAMStatus(Int32($0))] ?? other }
  }

  /// Parses a control. `word` comes without its brackets. Returns nil for a jump so large that versions of libpam read
  /// it differently.
  init?(_ word: Word) {
    if let keyword = Self.keywords[word.lowercased] {
      self = keyword
      return
    }
    var actions = [Action?](repeating: nil, count: PAMStatus.names.count)
    var rest = word.bytes[...].drop(while: Self.isSpace)
    while !rest.isEmpty {
      guard let (status, action) = Self.takePair(from: &rest) else {
        self = .alwaysBad
        return
      }
      if case .jump(1_000_000...) = action { return nil }
      if actions.indices.contains(status) {
        actions[status] = action
      } else {
        // `default` covers only the statuses that have no action yet, so a second `default` changes nothing.
        actions = actions.map { $0 ?? action }
      }
      rest = rest.drop(while: Self.isSpace)
    }
    self.actions = actions.map { $0 ?? .bad }
  }

  /// Reads `STATUS=ACTION`. libpam allows spaces around the `=`, and needs none between two pairs.
  private static func takePair(from rest: inout ArraySlice<UInt8>) -> (status: Int, action: Action)? {
    guard let status = takeName(among: statusNames, from: &rest) else { return nil }
    rest = rest.drop(while: isSpace)
    guard rest.popFirst() == UInt8(ascii: "=") else { return nil }
    rest = rest.drop(while: isSpace)
    if let index = takeName(among: actionNames, from: &rest) { return (status, namedActions[index]) }

    let digits = rest.prefix { (UInt8(ascii: "0")...UInt8(ascii: "9")).contains($0) }
    rest = rest.dropFirst(digits.count)
    let count = digits.reduce(0) { min($0 * 10 + Int($1 - UInt8(ascii: "0")), 1_000_000) }
    return count > 0 ? (status, .jump(count)) : nil
  }

  private static func takeName(among names: [String], from rest: inout ArraySlice<UInt8>) -> Int? {
    guard let index = names.firstIndex(where: { [rest] in rest.starts(with: $0.utf8) }) else { return nil }
    rest = rest.dropFirst(names[index].utf8.count)
    return index
  }

  /// C's `isspace`.
  private static func isSpace(_ byte: UInt8) -> Bool { byte == 0x20 || (0x09...0x0D).contains(byte) }
}
