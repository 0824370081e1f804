/// The options after pam_whorl.so in a PAM rule. A wrong option is reported, and can only make the module do less.
package struct ModuleOptions {
  package var mode = Mode.auto
  package var tries = 3
  /// The scan's time limit, in seconds. Zero means no limit, and nil means the mode's default.
  package var timeout: Int?
  package var reason = ""
  package var socket = Channel.defaultPath
  package var debug = false
  package var problems: [String] = []
  private var isSwitchedOff = false

  package init(_ words: [String]) {
    for word in words {
      let key = String(decoding: word.utf8.prefix { $0 != UInt8(ascii: "=") }, as: UTF8.self)
      let value = String(decoding: word.utf8.dropFirst(key.utf8.count + 1), as: UTF8.self)
      if let expected = apply(key, value) {
        problems.append("ignoring “" + word.printable(limit: 80) + "”: " + expected)
      }
    }
    if isSwitchedOff { mode = .off }
  }

  /// Applies one option. Returns nil if it is valid, and otherwise a message that says what was expected.
  private mutating func apply(_ key: String, _ value: String) -> String? {
    if key.hasSameBytes(as: "mode") {
      mode = Mode(name: value) ?? .off
      if Mode(name: value) == nil {
        return "the module is off; the modes are " + Mode.allCases.map { $0.name }.joined(separator: ", ")
      }
    } else if key.hasSameBytes(as: "max-tries") || key.hasSameBytes(as: "max_tries") {
      // pam_fprintd reads a negative number as no limit. Use 100 tries for that; the lockout still limits them.
      guard let number = Self.isNegative(value) ? 100 : Self.number(value.utf8[...]), number > 0 else {
        return "max-tries takes a number from 1 up, or -1 for as many as the lockout allows"
      }
      tries = number
    } else if key.hasSameBytes(as: "timeout"), Self.isNegative(value) {
      timeout = 0
    } else if key.hasSameBytes(as: "timeout") {
      guard let number = Self.number(value.utf8.dropLast(value.utf8.last == UInt8(ascii: "s") ? 1 : 0)) else {
        return "timeout takes seconds, or 0 for none"
      }
      timeout = number
    } else if key.hasSameBytes(as: "reason") {
      reason = value.printable(limit: 200)
    } else if key.hasSameBytes(as: "socket") {
      guard value.utf8.first == UInt8(ascii: "/") else { return "socket takes an absolute path" }
      socket = value
    } else if key.hasSameBytes(as: "debug") {
      let isOn = ["", "on", "true", "yes", "1"].contains { $0.hasSameBytes(as: value) }
      guard isOn || ["off", "false", "no", "0"].contains(where: { $0.hasSameBytes(as: value) }) else {
        return "debug takes on or off"
      }
      debug = isOn
    } else if let meant = Mode(name: value.isEmpty ? key : value), meant == .off || meant == .passwordOnly {
      // The option looks like a mistyped `mode=off` or `mode=password-only`. Switch the module off, so that the mistake
      // does not allow a finger.
      isSwitchedOff = true
      return "the module is off; write mode=" + meant.name
    } else {
      return "unknown option; the options are mode=, max-tries=, timeout=, reason=, socket= and debug"
    }
    return nil
  }

  private static func isNegative(_ value: String) -> Bool {
    value.utf8.first == UInt8(ascii: "-") && number(value.utf8.dropFirst()) != nil
  }

  private static func number(_ digits: some Collection<UInt8>) -> Int? {
    guard (1...6).contains(digits.count), digits.allSatisfy({ (0x30...0x39).contains($0) }) else { return nil }
    return digits.reduce(0) { $0 * 10 + Int($1 - 0x30) }
  }
}
