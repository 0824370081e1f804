import Foundation
import Rig
import Testing
import WhorlSystem

/// A locker under `whorl lock-screen`. No key is pressed to get the reader.
struct WrappedLocker: Gate {
  let bare: any Gate
  let start: (String) throws -> Void
  let command: String
  var desktop: Desktop { bare.desktop }

  /// `locker` is a program's name, and any flags.
  init(_ locker: String) throws {
    let words = locker.words
    if let kind = SwayLocker.Kind(rawValue: words[0]) {
      let sway = try SwayLocker(kind)
      bare = sway
      start = sway.start
      command = (["whorl lock-screen --", kind.command] + words.dropFirst()).joined(separator: " ")
    } else {
      let x11 = try XLocker(words[0])
      bare = x11
      start = x11.start
      command = "whorl lock-screen -- " + locker
    }
  }

  var exitStatuses: [String] { desktop.system.text("/home/alice/statuses").words }

  func close() throws {
    try waitUntilNothingIsLeft()
    try start(command + "; echo $? >>~/statuses")
    try waitUntilLocked()
  }

  func waitUntilLocked() throws {
    try desktop.wait(for: "the screen locking") { try !isOpen && desktop.hasLockedHint }
    try desktop.input("mousemove 500 400 sleep 1")
  }

  func waitUntilNothingIsLeft() throws {
    try desktop.wait(for: "the command's end, and the hint being cleared") {
      try desktop.processes(named: "whorl").isEmpty && !desktop.hasLockedHint
    }
  }

  func askForFinger() throws { try desktop.waitUntilLockScreenListens() }

  func enter(password: String) throws { try bare.enter(password: password) }
}

extension Desktop {
  /// Waits until `whorl lock-screen` invites a touch. An earlier touch may be taken for a finger that was already down
  /// as the screen locked.
  func waitUntilLockScreenListens() throws {
    try wait(for: "whorl lock-screen listening") {
      reader.isOpen && system.text("/run/user/4001/whorl/lock-screen").contains("wipe")
    }
  }
}

@Suite(.needsDesktops) struct LockScreenCommandTests {
  @Test(arguments: ["swaylock", "swaylock -f", "hyprlock", "i3lock", "xsecurelock"])
  func `a touch alone or the password opens the locker, through a lockout and a restart`(locker: String) throws {
    let screen = try WrappedLocker(locker)
    try screen.checkEverything()
    try screen.waitUntilNothingIsLeft()
    #expect(screen.exitStatuses == ["0", "0", "0", "0", "0"])
  }

  @Test func `a sudo behind the screen gets no touch, and a second locker changes nothing`() throws {
    let screen = try WrappedLocker("swaylock -f")
    let desktop = screen.desktop
    try screen.start("foot sudo touch /run/allowed")
    try screen.waitForReader()
    try screen.close()
    try screen.start(screen.command + "; echo $? >>~/statuses")
    try desktop.wait(for: "the second locker failing") { screen.exitStatuses == ["0", "2"] }
    #expect(try desktop.hasLockedHint)
    try screen.askForFinger()
    try desktop.reader.touch("alice")
    try screen.waitUntilNothingIsLeft()
    #expect(desktop.system.read("/run/allowed") == nil)
  }

  @Test func `if the command is killed, the locker stays, takes the password, and the hint is cleared`() throws {
    let screen = try WrappedLocker("swaylock")
    try screen.close()
    try screen.desktop.system.must("pkill -KILL --oldest -x whorl")
    try screen.expectToStayClosed()
    try screen.openWithPassword()
    try screen.waitUntilNothingIsLeft()
  }

  @Test func `swayidle goes on once the screen is locked, and swaylock's ready-fd arrives`() throws {
    let screen = try WrappedLocker("swaylock -f")
    let desktop = screen.desktop
    try screen.start("exec swayidle -w lock '\(screen.command)' unlock 'touch ~/unblocked'")
    try desktop.wait(for: "swayidle locking") {
      try desktop.system.must("pgrep -x whorl || loginctl lock-sessions; sleep 1")
      return try !screen.isOpen
    }
    // With -w, swayidle handles no other event until the command has returned, so the next event shows that it has.
    try desktop.system.must("loginctl unlock-sessions")
    try desktop.wait(for: "swayidle's next event") { desktop.system.read("/home/alice/unblocked") != nil }
    sleep(1)
    try screen.askForFinger()
    try screen.openWithFinger()
    try screen.waitUntilNothingIsLeft()

    try screen.start(
      "mkfifo ~/ready; whorl lock-screen -- swaylock -f --ready-fd 3 3>~/ready & head -n 1 ~/ready | wc -l >~/lines")
    try desktop.wait(for: "the locker's line") { desktop.system.text("/home/alice/lines") == "1\n" }
    try screen.askForFinger()
    try screen.openWithFinger()
  }

  @Test func `xsecurelock by itself takes Enter and a finger, or the password`() throws {
    try XLocker("xsecurelock").checkEverything()
  }

  @Test(arguments: ["GNOME", "KDE"]) func `with the autostart entry, a touch opens a desktop that shows no prompt`(
    name: String
  ) throws {
    let entry = "install -D -t /etc/xdg/autostart /usr/share/whorl/whorl-lock-screen.desktop"
    let screen: any Gate
    if name == "GNOME" {
      screen = GNOMELockScreen(session: try GNOMESession(preparedBy: entry))
    } else {
      screen = try KDELockScreen()
      try screen.desktop.system.must(
        "XDG_RUNTIME_DIR=/run/user/4001 systemd-run -q --user whorl lock-screen --desktop", as: "alice")
    }
    let desktop = screen.desktop
    for _ in 0..<2 {
      sleep(1)
      try desktop.system.must("loginctl lock-session $(loginctl show-user -P Display alice)")
      try desktop.waitUntilLockScreenListens()
      try desktop.miss()
      try screen.expectToStayClosed()
      try screen.openWithFinger()
      try desktop.wait(for: "the reader closing") { !desktop.reader.isOpen }
    }
    // The desktop's own prompt must still work, and the reader must not stay on after it.
    try screen.checkWrongFingerThenRight()
    try screen.close()
    try screen.openWithPassword()
    try desktop.wait(for: "the reader closing") { !desktop.reader.isOpen }
  }
}
