import WhorlSystem
import WhorlWire

/// Has a touch open the lock screen, with no key press first.
struct LockScreenOffer: Offer {
  private static let configFiles = [
    "sway/config", "swayidle/config", "hypr/hypridle.conf", "hypr/hyprland.conf", "i3/config",
  ]

  let home: Home
  var title: String { tr("Open the lock screen with a touch alone:") }
  var isDefault: Bool { true }
  var afterwards: String { tr("That starts with your next login.") }

  var changes: [Change] {
    let desktops = (environmentValue("XDG_CURRENT_DESKTOP") ?? "").split(separator: ":")
    guard desktops.contains("GNOME") || desktops.contains("KDE") else { return configs.flatMap(\.changes) }
    guard !Files.exists(autostartEntry) else { return [] }
    return [
      Change(tr("add %1", home.short(autostartEntry))) {
        try Files.copyTree(sharedFolder + "/" + autostartEntry.lastPathComponent, to: autostartEntry)
      }
    ]
  }

  var undoing: [Change] {
    let removal = Change(tr("remove %1", home.short(autostartEntry))) { try Files.remove(autostartEntry) }
    return (Files.exists(autostartEntry) ? [removal] : []) + configs.flatMap(\.undoing)
  }

  private var autostartEntry: String { home.configFolder + "/autostart/whorl-lock-screen.desktop" }

  private var configs: [LockerConfig] {
    Self.configFiles.flatMap { file in
      KnownLocker.names.map {
        LockerConfig(file: EditedFile(path: home.configFolder + "/" + file), locker: $0, home: home)
      }
    }
  }
}

/// The commands that start one locker, in one file of a window manager's or an idle daemon's.
///
/// The locker's name is replaced by the path of a script beside that file. The script runs the locker under
/// `whorl lock-screen`, or by itself where there is no Whorl, so the screen still locks after an uninstall.
private struct LockerConfig {
  let file: EditedFile
  let locker: String
  let home: Home

  private var script: String { file.path.parentFolder + "/whorl-" + locker }
  private var scriptInConfig: String { home.short(script) }

  var changes: [Change] {
    // Leave a file alone that is reached through a link. It is likely to be shared with other computers, which would lack
    // the script.
    let isLinked = Files.realPath(file.path) != Files.realPath(home.path) + file.path.dropFirst(home.path.count)
    let needsNoQuotes = scriptInConfig.dropFirst().allSatisfy { String($0).shellWord == String($0) }
    guard !isLinked, needsNoQuotes else { return [] }
    let count = file.lines?.count { wrapped($0) != $0 } ?? 0
    guard count > 0 else { return [] }
    let text = """
      #!/bin/sh
      # Made by whorl setup. Runs \(locker) so that a touch opens it, or by itself if Whorl has been removed.
      command -v whorl >/dev/null && exec whorl lock-screen -- \(locker) "$@"
      exec \(locker) "$@"

      """
    return [
      Change(tr("add the script %1", scriptInConfig)) { try Files.write(Array(text.utf8), to: script, mode: 0o755) },
      Change(tr("in %1, run that script in place of %2", home.short(file.path), locker)) {
        try file.edit { $0.map(wrapped) }
      },
    ]
  }

  var undoing: [Change] {
    guard let lines = file.lines, lines.contains(where: { unwrapped($0) != $0 }) else { return [] }
    let edit = Change(tr("in %1, run %2 itself again", home.short(file.path), locker)) {
      try file.edit { $0.map(unwrapped) }
    }
    // The running session, or a file that setup does not know, may still lock the screen through the script. So the script
    // stays, and only runs the locker from now on.
    let plain = "#!/bin/sh\n# Nothing needs this script after your next login.\nexec \(locker) \"$@\"\n"
    let rewrite = Change(tr("have %1 run only %2", scriptInConfig, locker)) {
      try Files.write(Array(plain.utf8), to: script, mode: 0o755)
    }
    return [edit, rewrite]
  }

  private func wrapped(_ line: [UInt8]) -> [UInt8] { LockerCommands.replacing(locker, with: scriptInConfig, in: line) }
  private func unwrapped(_ line: [UInt8]) -> [UInt8] {
    LockerCommands.replacing(scriptInConfig, with: locker, in: line)
  }
}

/// Finds the places in a line of configuration where a word is run as a command.
package enum LockerCommands {
  /// What comes just before a command, in the files of sway, swayidle, Hyprland, i3 and xss-lock.
  private static let openers = ["exec", "exec_always", "--no-startup-id", "--", "=", "||", "&&", "exec,"]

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
    return text.last?.isWhitespace == true && (namesVariable || openers.contains(last) || last.hasSuffix(";"))
  }
}
