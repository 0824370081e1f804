import WhorlSystem
import WhorlWire

/// One rule of a PAM file: `TYPE CONTROL MODULE ARGUMENTS`.
package struct PAMRule: Sendable {
  package enum Kind: String, Sendable { case auth, account, password, session }

  package enum Form: Equatable {
    case module
    /// `include`, and Debian's `@include`, put the other file's rules in this one's place.
    case include(String)
    case debianInclude(String)
    /// The other file's rules run as a stack of their own, which counts as one rule for a jump.
    case substack(String)
    /// A rule for which libpam runs no module. libpam treats it as a module that refuses.
    case malformed
  }

  /// The rule's type. Nil for `@include`, which serves every kind, and for a misspelt type.
  package let kind: Kind?
  package private(set) var control = PAMControl.alwaysBad
  package private(set) var form = Form.malformed
  /// The module as the rule writes it, which may include a folder. Empty unless the rule runs a module.
  package private(set) var modulePath = ""
  /// The module's file name.
  package private(set) var module = ""
  package private(set) var arguments: [String] = []
  package private(set) var role = ModuleRole.unknown

  /// The file that the rule is in, and the number of its first line.
  package let path: String
  package let line: Int
  /// The bytes of the rule's lines in that file, including the last line break.
  package let range: Range<Int>
  package let words: [Word]

  /// Returns nil for a rule that makes libpam crash or give up, or that its versions read differently.
  init?(words: [Word], range: Range<Int>, line: Int, path: String) {
    self.words = words
    self.range = range
    self.line = line
    self.path = path
    let type = words.first?.lowercased ?? ""
    // Drop a leading dash, which only tells libpam not to log a missing module.
    let typeName = type.hasPrefix("-") ? String(type.dropFirst()) : type
    kind = Kind(rawValue: typeName)
    let second = words.dropFirst().first
    let third = words.dropFirst(2).first

    if typeName == "@include" {
      guard let name = second.flatMap(Self.fileName) else { return nil }
      form = .debianInclude(name)
    } else if second?.lowercased == "include" || second?.lowercased == "substack" {
      guard let name = third.flatMap(Self.fileName) else { return nil }
      form = second?.lowercased == "include" ? .include(name) : .substack(name)
    } else if let second {
      guard let control = PAMControl(second) else { return nil }
      self.control = control
      guard let third else { return }
      guard let name = Self.fileName(third) else { return nil }
      if kind != nil { setModule(name, arguments: words.dropFirst(3).map(\.text)) }
    }
  }

  private mutating func setModule(_ name: String, arguments: [String]) {
    form = .module
    modulePath = name
    module = name.lastPathComponent
    self.arguments = arguments
    role = ModuleRole(of: module, arguments: arguments)
  }

  /// The word as the name of a module or an included file. Nil unless it is UTF-8, and has a stem that libpam accepts
  /// for its audit records.
  private static func fileName(_ word: Word) -> String? {
    let name = word.bytes.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false).last ?? []
    let stem = name[..<(name.lastIndex(of: UInt8(ascii: ".")) ?? name.endIndex)]
    guard !stem.isEmpty, !stem.elementsEqual("?".utf8), word.text.utf8.elementsEqual(word.bytes) else { return nil }
    return word.text
  }

  /// This rule, marked as malformed. libpam treats an include in that way if its file is missing.
  var asMalformed: PAMRule {
    var rule = self
    rule.form = .malformed
    return rule
  }

  package var isWhorl: Bool { module == "pam_whorl.so" }
  package var isFprintd: Bool { module == "pam_fprintd.so" }
  package var checksPassword: Bool { role == .password }

  /// True if the module may be a further factor, such as a security key. Every unknown module counts, except those that
  /// only run a script, since most scripts are guards and not factors.
  var mayBeFactor: Bool {
    role == .unknown && !["pam_exec.so", "pam_script.so", "pam_python.so", "pam_debug.so"].contains(module)
  }

  /// True for a rule of Whorl's that the stack requires, and that no match can satisfy because its control or mode is
  /// mistyped.
  package var refusesEverybody: Bool {
    isWhorl && kind == .auth && [.bad, .die].contains(control[.unavailable])
      && (!mode.mayScan || control[.success] == .bad)
  }

  /// The mode that a rule of Whorl's asks for.
  package var mode: Mode { ModuleOptions(arguments).mode }

  /// The rule's words without their spacing, for telling whether two files say the same.
  package var spelling: [String] { words.map(\.text) }
}
