import WhorlSystem
import WhorlWire

/// Finds the places in a line of configuration where a word is run as a command.
package enum LockerCommands {
  /// What comes just before a command, in the files of sway, swayidle, Hyprland, i3 and xss-lock.
  private static let openers = [
    "exec", "exec_always", "--no-startup-id", "--", "=", "||", "&&", "before-sleep", "lock",
  ]
  /// The same for Hyprland's files, where no space has to follow.
  private static let closeOpeners = ["exec,", "exec=", "exec-once=", "_cmd=", "on-timeout="]

  /// Leaves a comment alone, and a line that runs `whorl lock-screen` already.
  package static func replacing(_ command: String, with replacement: String, in line: [UInt8]) -> [UInt8] {
    let words = String(decoding: line, as: UTF8.self).words
    guard words.first?.hasPrefix("#") == false, !words.contains("lock-screen") else { return line }
    var result: [UInt8] = []
    var rest = line[...]
    while let byte = rest.first {
      let next = rest.dropFirst(command.utf8.count).first ?? 0x20
      if rest.starts(with: command.utf8), " \t\r'\";".utf8.contains(next),
        startsCommand(after: line[..<rest.startIndex])
      {
        result += replacement.utf8
        rest = rest.dropFirst(command.utf8.count)
      } else {
        result.append(byte)
        rest = rest.dropFirst()
      }
    }
    return result
  }

  private static func startsCommand(after start: ArraySlice<UInt8>) -> Bool {
    let text = String(decoding: start, as: UTF8.self)
    let words = text.words
    guard let last = words.last else { return false }
    if text.last == "'" || text.last == "\"" {
      // swayidle hands these arguments to a shell. Anywhere else, a quoted word is a name or a value, or is run with no shell
      // to expand the script's `~`.
      let before = words.dropLast()
      return last.count == 1
        && (["before-sleep", "lock", "exec"].contains(before.last) || before.dropLast().last == "timeout")
    }
    let namesVariable = words.count == 2 && (words[0] == "set" && last.hasPrefix("$"))
    let followsOpener = openers.contains(last) || last.hasSuffix(";") || words.dropLast().last == "timeout"
    return closeOpeners.contains(where: last.hasSuffix)
      || text.last?.isWhitespace == true && (namesVariable || followsOpener)
  }
}
