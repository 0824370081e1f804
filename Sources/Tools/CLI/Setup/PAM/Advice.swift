import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// The edits that put Whorl into PAM files, where no tool of the distribution's can.
/// Each edit is first tried on the stack evaluator, against every service that uses the file.
package struct Advice {
  /// The edits in words, line by line, and the problems.
  package private(set) var steps: [String] = []
  /// The files for which no edit was found.
  private(set) var problems: [String] = []
  /// The files as they would be afterwards.
  package private(set) var files: [PAMFile] = []
  private var folders: PAMFolders

  /// The most rules that a proposed `success=N` may jump over.
  private static let longestJump = 12

  package init(for folders: PAMFolders, onlyFor isWanted: (PAMFile) -> Bool = { _ in true }) {
    self.folders = folders
    var seen: Set<String> = []
    for service in folders.services where service != passcodeService {
      let stack = PAMStack(of: service, in: self.folders)
      guard let file = stack.files.first, seen.insert(Files.realPath(file.path)).inserted else { continue }
      if isWanted(file) { advise(on: file, in: stack) }
    }
    steps += problems
  }

  private mutating func advise(on file: PAMFile, in stack: PAMStack) {
    let rules = file.rules.filter { $0.kind == .auth }
    let lacksWhorl = rules.contains(where: \.checksPassword) && !stack.contains("pam_whorl.so")
    guard lacksWhorl || rules.contains(where: \.isFprintd) else { return }
    if let problem = stack.problem {
      return problems.append(tr("%1 cannot be evaluated, so there is no advice for it (%2).", file.path, problem.text))
    }

    let placement = FingerPlacement(in: stack)
    let renames = rules.filter(\.isFprintd).map { PAMEdit.rename($0, module: "pam_whorl.so") }
    let takesOnlyFinger = !stack.rules.contains(where: \.checksPassword)
    let keepsPlace = takesOnlyFinger || !placement.secondFactors.isEmpty
    let deletions = rules.filter(\.isFprintd).map(PAMEdit.delete)
    let insertions = lacksWhorl ? Self.insertions(into: rules) : [[]]
    let candidates = (keepsPlace ? [] : insertions.map { $0 + deletions }) + (renames.isEmpty ? [] : [renames])

    guard let edits = candidates.first(where: { isSound($0, in: file, of: stack) }) else {
      return problems.append(tr("No safe place for pam_whorl.so was found in %1. See: man pam_whorl", file.path))
    }
    steps += edits.flatMap { Self.describe($0, in: file) }
    files.append(file.applying(edits))
    folders = folders.replacing(files)
  }

  /// Returns the candidate edits that add Whorl's rule, best first. The rule goes above the first module that asks for
  /// the password, or higher if another rule's jump would otherwise miss its target. A match continues where the right
  /// password would. A jump does not count as a success in itself, so it may need a pam_permit to land on.
  private static func insertions(into rules: [PAMRule]) -> [[PAMEdit]] {
    guard let password = rules.firstIndex(where: \.checksPassword),
      let firstToAsk = rules.firstIndex(where: { $0.checksPassword || $0.role == .passwordUser })
    else { return [] }
    let permit = PAMEdit.append(line: "auth optional pam_permit.so", below: rules[password])
    let endsAtPassword = rules[password].control[.success] == .done
    let places = (0...firstToAsk).reversed() + (firstToAsk...password).dropFirst()
    return places.flatMap { place in
      func line(_ action: String) -> PAMEdit {
        .insert(line: "auth [success=\(action) conv_err=die default=ignore] pam_whorl.so", above: rules[place])
      }
      let jumps = (1...longestJump).map { line(String($0)) }
      let jumping = jumps.map { [$0] } + jumps.map { [$0, permit] }
      return endsAtPassword ? [[line("done")]] + jumping : jumping + [[line("done")]]
    }
  }

  private func isSound(_ edits: [PAMEdit], in file: PAMFile, of stack: PAMStack) -> Bool {
    let changed = folders.replacing([file.applying(edits)])
    let own = StackChange(from: stack, to: PAMStack(of: stack.service, in: changed))
    let addsLine = edits.contains { if case .insert = $0 { true } else { false } }
    guard !addsLine || own.fingerReplacesPassword, own.isSafeToEnable else { return false }
    return folders.firstServiceHarmed(byEnabling: changed) == nil
  }

  private static func describe(_ edit: PAMEdit, in file: PAMFile) -> [String] {
    switch edit {
    case .insert(let line, let rule):
      [tr("In %1, add the first of these lines above the second:", file.path), "  " + line, "  " + file.text(of: rule)]
    case .append(let line, let rule):
      [tr("In %1, add the second of these lines below the first:", file.path), "  " + file.text(of: rule), "  " + line]
    case .delete(let rule): [tr("In %1, delete this line:", file.path), "  " + file.text(of: rule)]
    case .rename(let rule, let module), .replace(let rule, _, let module):
      [tr("In %1, put %2 in place of %3 in this line:", file.path, module, rule.module), "  " + file.text(of: rule)]
    }
  }
}

extension PAMFolders {
  /// A service that would let in somebody new, or shut somebody out, if these folders became `changed`.
  package func firstServiceHarmed(byEnabling changed: PAMFolders) -> String? {
    services.first { service in
      let before = PAMStack(of: service, in: self)
      let after = PAMStack(of: service, in: changed)
      return before.files.map(\.bytes) != after.files.map(\.bytes)
        && !StackChange(from: before, to: after).isSafeToEnable
    }
  }
}
