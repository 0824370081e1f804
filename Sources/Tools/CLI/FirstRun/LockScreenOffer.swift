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
    guard hasOwnLocker else { return configs.flatMap(\.changes) }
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

  var leftToUser: [String] { hasOwnLocker ? [] : configs.compactMap(\.advice) }

  private var hasOwnLocker: Bool {
    let desktops = (environmentValue("XDG_CURRENT_DESKTOP") ?? "").split(separator: ":")
    return desktops.contains("GNOME") || desktops.contains("KDE")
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
  private static let scriptStart = "#!/bin/sh\n# Made by whorl setup."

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
    guard !isLinked, needsNoQuotes, !scriptNameIsTaken else { return [] }
    let count = file.lines?.count { wrapped($0) != $0 } ?? 0
    guard count > 0 else { return [] }
    let text = """
      \(Self.scriptStart) Runs \(locker) so that a touch opens it, or by itself if Whorl has been removed.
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

  /// For a file that names the locker in a way that `changes` cannot follow.
  var advice: String? {
    let lines = (file.lines ?? []).map { String(decoding: $0, as: UTF8.self).trimmed }.filter { !$0.hasPrefix("#") }
    let isDone = lines.contains { $0.contains(scriptInConfig) || $0.contains("whorl lock-screen") }
    guard lines.contains(where: { $0.contains(locker) }), !isDone, changes.isEmpty else { return nil }
    return tr(
      "%1 is left as it is. For a touch alone to open the lock screen, have it run: whorl lock-screen -- %2",
      home.short(file.path), locker)
  }

  private var scriptNameIsTaken: Bool {
    Files.exists(script) && (try? Files.read(script))?.starts(with: Self.scriptStart.utf8) != true
  }

  var undoing: [Change] {
    guard let lines = file.lines, lines.contains(where: { unwrapped($0) != $0 }) else { return [] }
    let edit = Change(tr("in %1, run %2 itself again", home.short(file.path), locker)) {
      try file.edit { $0.map(unwrapped) }
    }
    // The running session, or a file that setup does not know, may still lock the screen through the script. So the script
    // stays, and only runs the locker from now on.
    let plain = Self.scriptStart + " Nothing needs this script after your next login.\nexec \(locker) \"$@\"\n"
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
