import WhorlPAMStacks

/// A change to one rule of a `PAMFile`. Every other byte of the file stays as it is.
package enum PAMEdit: Sendable {
  /// Names another module, and keeps the control and the arguments.
  case rename(PAMRule, module: String)
  /// Replaces the module and its arguments, and the control unless that is nil.
  case replace(PAMRule, control: String?, module: String)
  case insert(line: String, above: PAMRule)
  case append(line: String, below: PAMRule)
  case delete(PAMRule)
}

extension PAMFile {
  /// Returns the file with the edits made. Each edit must name a rule of this file, and no two may change the same
  /// word.
  package func applying(_ edits: [PAMEdit]) -> PAMFile {
    let changes = edits.flatMap(replacements).sorted {
      ($0.range.lowerBound, $0.range.upperBound) < ($1.range.lowerBound, $1.range.upperBound)
    }
    var result: [UInt8] = []
    var copiedUpTo = 0
    for change in changes where change.range.lowerBound >= copiedUpTo {
      result += bytes[copiedUpTo..<change.range.lowerBound]
      result += change.text.utf8
      copiedUpTo = change.range.upperBound
    }
    return PAMFile(result + bytes[copiedUpTo...], at: path)
  }

  private func replacements(for edit: PAMEdit) -> [(range: Range<Int>, text: String)] {
    switch edit {
    case .rename(let rule, let module):
      guard rule.form == .module else { return [] }
      let name = rule.words[2].range
      // An argument can follow a bracketed module name with no blank between them. The new name has no brackets, so add
      // a blank.
      let touchesArgument = rule.words.dropFirst(3).first?.range.lowerBound == name.upperBound
      return [(name, module + (touchesArgument ? " " : ""))]
    case .replace(let rule, let control, let module):
      guard rule.form == .module, let last = rule.words.last else { return [] }
      let moduleAndArguments = rule.words[2].range.lowerBound..<last.range.upperBound
      return [(moduleAndArguments, module)] + (control.map { [(rule.words[1].range, $0)] } ?? [])
    case .insert(let line, let rule): return [(rule.range.lowerBound..<rule.range.lowerBound, line + "\n")]
    case .append(let line, let rule):
      let lineBreak = bytes[rule.range].last == 0x0A ? "" : "\n"
      return [(rule.range.upperBound..<rule.range.upperBound, lineBreak + line + "\n")]
    case .delete(let rule): return [(rule.range, "")]
    }
  }
}
