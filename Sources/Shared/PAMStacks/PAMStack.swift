import WhorlSystem
import WhorlWire

/// The rules of one kind that libpam runs for a service, with its includes in place.
package struct PAMStack: Sendable {
  enum Step: Sendable {
    /// An index into `rules`.
    case rule(Int)
    case substack([Step])
  }

  /// The deepest nesting of includes that is followed. libpam 1.6 stops at this depth, and older versions follow a loop
  /// of includes until they crash.
  private static let deepestInclude = 15
  /// The most rules that are read for one stack. Includes count as rules, so that files which include each other many
  /// times cannot keep the daemon busy.
  private static let mostRules = 1000

  package let service: String
  /// The rules, in the order in which they would run.
  package private(set) var rules: [PAMRule] = []
  /// The files that the rules come from. The service's own file is first.
  package private(set) var files: [PAMFile] = []
  /// Set if the stack cannot be evaluated. The rules are then only a likely reading.
  package private(set) var problem: PAMProblem?
  private(set) var steps: [Step] = []

  private let kind: PAMRule.Kind
  private var rulesRead = 0

  /// Reads a service's stack. As in libpam, a service with no rule of this kind gets those of the service `other`.
  package init(_ kind: PAMRule.Kind = .auth, of service: String, in folders: PAMFolders = .system) {
    self.kind = kind
    self.service = service
    for name in [service, "other"] where steps.isEmpty {
      do {
        guard let file = try folders.file(of: name) else { continue }
        steps = load(file, from: folders, depth: 0, misspeltKind: .auth)
      } catch {
        note(error)
      }
    }
  }

  package func contains(_ module: String) -> Bool { rules.contains { $0.module == module } }

  /// Adds a file's rules to the stack, and returns their steps. A rule whose type is misspelt counts as being of
  /// `misspeltKind`, the kind that its file was included for.
  private mutating func load(_ file: PAMFile, from folders: PAMFolders, depth: Int, misspeltKind: PAMRule.Kind)
    -> [Step]
  {
    files.append(file)
    problem = problem ?? file.problem
    var steps: [Step] = []
    for rule in file.rules {
      rulesRead += 1
      guard rulesRead <= Self.mostRules else {
        note(tr("its stack has more than %1 rules", String(Self.mostRules)), at: rule)
        break
      }
      if case .debianInclude(let name) = rule.form {
        let included = include(name, for: rule, from: folders, depth: depth, misspeltKind: misspeltKind)
        if included == nil || !folders.isDebian { note(tr("libpam cannot include %1", name), at: rule) }
        steps += included ?? []
        continue
      }
      guard rule.kind ?? misspeltKind == kind else { continue }
      switch rule.form {
      case .include(let name):
        steps += include(name, for: rule, from: folders, depth: depth, misspeltKind: kind) ?? [add(rule.asMalformed)]
      case .substack(let name):
        let included = include(name, for: rule, from: folders, depth: depth, misspeltKind: kind)
        steps.append(.substack(included ?? []))
        if included == nil { steps.append(add(rule.asMalformed)) }
      case .module, .malformed, .debianInclude: steps.append(add(rule))
      }
    }
    return steps
  }

  /// Returns nil if the file cannot be read.
  private mutating func include(
    _ name: String, for rule: PAMRule, from folders: PAMFolders, depth: Int, misspeltKind: PAMRule.Kind
  ) -> [Step]? {
    guard depth < Self.deepestInclude else {
      note(tr("its includes go too deep, or in a circle"), at: rule)
      return nil
    }
    do {
      return try folders.includedFile(name).map {
        load($0, from: folders, depth: depth + 1, misspeltKind: misspeltKind)
      }
    } catch {
      note(error)
      return nil
    }
  }

  private mutating func add(_ rule: PAMRule) -> Step {
    rules.append(rule)
    return .rule(rules.count - 1)
  }

  private mutating func note(_ reason: String, at rule: PAMRule) {
    problem = problem ?? PAMProblem(path: rule.path, line: rule.line, reason: reason)
  }

  private mutating func note(_ error: FileError) {
    problem = problem ?? PAMProblem(path: error.path, line: nil, reason: error.errno.text)
  }
}
