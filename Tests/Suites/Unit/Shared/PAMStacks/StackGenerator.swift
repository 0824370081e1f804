import Rig
import WhorlPAMStacks
import WhorlSystem

/// Writes a random PAM service, `app`, and the files that it includes. Half of the content comes from stacks that
/// people really use, and every rule is spelt in a random one of the ways that libpam accepts.
struct StackGenerator {
  static let service = "app"
  static let stubs = ["whorl", "fprintd", "unix", "sss", "oath", "u2f", "succeed_if", "kwallet5"].map { "pam_\($0).so" }

  private static let keywords = ["required", "requisite", "sufficient", "optional"]
  private static let actions = ["ok", "done", "bad", "die", "ignore", "ignore", "reset", "1", "1", "2", "3"]

  /// Each rule is a control, a module and its arguments, with bars between them.
  private static let passwordBlocks = [
    ["success=1 default=ignore|unix|nullok", "requisite|deny", "required|permit"],
    ["success=2 default=ignore|unix", "success=1 default=ignore|sss", "requisite|deny", "required|permit"],
    ["sufficient|unix", "required|deny"], ["required|unix"], ["optional|kwallet5", "required|unix"],
    ["required|unix", "required|oath"], ["sufficient|u2f", "required|unix"], ["required|sss"],
    ["default=1 success=ok|succeed_if|local", "sufficient|unix", "sufficient|sss", "required|deny"],
  ]
  private static let fingerBlocks = [
    ["required|FINGER"], ["requisite|FINGER|mode=finger-only"], ["required|FINGER|mode=finger-only"],
    ["sufficient|FINGER"], ["success=done conv_err=die default=ignore|FINGER|mode=together"],
    ["success=1 default=ignore|FINGER", "requisite|deny"],
    ["success=1 default=ignore|succeed_if|guest", "required|FINGER|mode=finger-only"],
    ["success=2 conv_err=die default=ignore|FINGER"] + passwordBlocks[0],
    ["authinfo_unavail=1 default=ignore|succeed_if|guard", "success=2 default=ignore|FINGER"] + passwordBlocks[0],
  ]

  private var random: Seeded
  private let libpam: Libpam
  private let fingers: [String]
  /// If true, the generator also writes rules that libpam rejects.
  private let makesMistakes: Bool

  init(seed: Int, in libpam: Libpam, fingers: [String], makesMistakes: Bool = false) {
    random = Seeded(seed)
    self.libpam = libpam
    self.fingers = fingers
    self.makesMistakes = makesMistakes
  }

  mutating func writeFiles() throws {
    try libpam.write(file(including: []), to: "inner")
    try libpam.write(file(including: ["inner"]), to: "shared")
    try libpam.write(file(including: ["shared", "shared", "inner"]), to: Self.service)
    try libpam.write(Array("auth [default=ok] \(libpam.path(of: "pam_u2f.so")) other\n".utf8), to: "other")
  }

  private mutating func file(including names: [String]) -> [UInt8] {
    var rules: [[String]] = []
    for _ in 0...random.below(3) {
      switch random.below(10) {
      case 0...2 where !names.isEmpty: rules.append(include(random.pick(names)))
      case 0...3: rules += random.pick(Self.passwordBlocks).map { words(of: $0) }
      case 4...6: rules += random.pick(Self.fingerBlocks).map { words(of: $0) }
      default: rules.append(words(of: randomRule()))
      }
      if makesMistakes, random.below(4) == 0 { rules.append(mistake()) }
    }
    let bytes = rules.flatMap { filler() + line(of: $0) }
    return random.below(5) == 0 ? bytes.dropLast() : bytes
  }

  private mutating func randomRule() -> String {
    let statuses = ["success", "success", "default", "default", "ignore", "auth_err", random.pick(PAMStatus.names)]
    let pairs = (0...random.below(3)).map { _ in random.pick(statuses) + "=" + random.pick(Self.actions) }
    let control = random.below(2) == 0 ? random.pick(Self.keywords) : pairs.joined(separator: " ")
    let module = random.pick(["FINGER", "unix", "sss", "oath", "u2f", "succeed_if", "kwallet5", "permit", "deny"])
    return control + "|" + module + random.pick(["", "", "|a=\(random.below(3))", "|[b c\\]d]|e", "|[f]g"])
  }

  // MARK: Spelling

  private mutating func words(of rule: String) -> [String] {
    let parts = rule.split(separator: "|").map(String.init)
    let module = "pam_\(parts[1] == "FINGER" ? random.pick(fingers) : parts[1]).so"
    let path = libpam.path(of: module)
    return [type(), spelling(ofControl: parts[0]), random.below(8) == 0 ? "[\(path)]" : path] + parts.dropFirst(2)
  }

  private mutating func type() -> String { random.pick(["auth", "auth", "auth", "-auth", "AUTH", "Auth", "[auth]"]) }

  private mutating func spelling(ofControl control: String) -> String {
    guard control.contains("=") else {
      return random.pick([control, control, control.uppercased(), control.capitalized, "[\(control)]"])
    }
    let pairs = control.words
    switch random.below(6) {
    case 0: return "[ " + pairs.map { $0.replacing("=", with: " = ") }.joined(separator: "\t") + " ]"
    case 1: return "[" + pairs.joined(separator: " \\\n") + "]"
    case 2: return pairs.joined()
    default: return "[\(control)]"
    }
  }

  /// Returns a rule that includes the file `name`. A relative path starts from /etc/pam.d, because Debian's libpam
  /// looks there wherever the service's own file is.
  private mutating func include(_ name: String) -> [String] {
    let path = random.pick(["", "../.."]) + libpam.folder + "/" + name
    return random.below(3) == 0
      ? [random.pick(["@include", "@INCLUDE"]), path]
      : [type(), random.pick(["include", "substack", "Include", "SUBSTACK"]), path]
  }

  private mutating func mistake() -> [String] {
    let module = libpam.path(of: "pam_oath.so")
    return random.pick([
      ["atuh", "sufficient", module], ["auth", "sufficent", module], ["auth"], ["auth", "optional"], ["\r"],
      ["auth", "[SUCCESS=ok]", module], ["auth", "[success=0 default=ok]", module], ["auth", "[success=ok", module],
      ["auth", "[success=okay]", module], ["auth", "[]", module], ["auth", "[success=ok]" + module],
      ["auth", random.pick(Self.keywords), "pam_missing.so"], ["auth", "optional", module + "\r"],
      ["auth", random.pick(["include", "substack"]), libpam.folder + "/missing"], ["auth", "optional", module, "\\ #"],
      ["account", "include", libpam.folder + "/missing"], ["auth", "[default=9]", module],
    ])
  }

  private mutating func line(of words: [String]) -> [UInt8] {
    var text = random.pick(["", "", " ", "\t"]) + words[0]
    for word in words.dropFirst() { text += random.pick([" ", " ", "\t", "   ", " \\\n", "\\ \t\n  "]) + word }
    return Array((text + random.pick(["", "", " ", " # why", "#\\"]) + "\n").utf8)
  }

  private mutating func filler() -> [UInt8] {
    let latin1 = Array("# caf".utf8) + [0xE9, 0x0A]
    let others = ["", "", "", "\n", " \t\n", "#auth sufficient pam_permit.so \\\n", "session required pam_deny.so\n"]
    return random.pick(others.map { Array($0.utf8) } + [latin1])
  }
}
