import WhorlCSystem
import WhorlSystem
import WhorlWire

// What `whorl secret export` and `import` share.

extension Invocation {
  func archivePath() throws -> String {
    guard let path = operands.dropFirst().first, !path.isEmpty else { throw UsageError(tr("A file's name is needed.")) }
    guard path != "-" else { throw UsageError(tr("An export is a file, and cannot be standard input or output.")) }
    return path
  }
}

func askForPassphrase(_ prompt: String) throws -> SecretBytes {
  guard let passphrase = try converse(Question(.hidden, prompt)), (1...Limits.passwordBytes).contains(passphrase.count)
  else { throw Failure(tr("A passphrase has 1 to %1 bytes.", String(Limits.passwordBytes))) }
  return passphrase
}

extension ItemName {
  /// A hash of the name, to keep in sets in the name's place. It is short however long the name is.
  var digest: [UInt8] {
    let checksum = Checksum()
    checksum.add(identity)
    return checksum.finish()
  }
}

/// Shows progress as a count: redrawn in place on a terminal, and otherwise as a line for each thousand items.
struct CountDisplay {
  let total: Int
  private let redraws = isatty(STDERR_FILENO) == 1
  private var shown = 0

  init(total: Int) { self.total = total }

  mutating func show(_ count: Int) {
    guard redraws ? count > 0 : count / 1000 > shown / 1000 else { return }
    shown = count
    printError((redraws ? "\r" : "") + tr("%1 of %2", String(count), String(total)), terminator: redraws ? "" : "\n")
  }

  func finish() { if redraws, shown > 0 { printError("") } }
}
