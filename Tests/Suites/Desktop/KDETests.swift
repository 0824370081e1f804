import Foundation
import Rig
import Testing

/// KWin and its greeter, locked through logind.
struct KDELockScreen: Gate {
  let desktop: Desktop

  init(_ daemon: Desktop.Daemon = .whorld) throws {
    desktop = try Desktop(daemon)
    let window = "foot --fullscreen --override=colors.background=\(Desktop.sessionColour)"
    try desktop.startSession(
      "kwin_wayland --x11-display :1 --width 1024 --height 768 '\(window)'",
      environment: ["KWIN_COMPOSE=Q", "QT_QUICK_BACKEND=software", "QT_LOGGING_RULES=kscreenlocker_greet=true"])
  }

  var greeters: [String] { get throws { try desktop.processes(named: "kscreenlocker_greet") } }

  /// Locks, after a pause: between an unlock and the next lock, KWin itself needs the time that its greeter takes
  /// to exit.
  func close() throws {
    usleep(700_000)
    let prompts = try promptsShown
    try lock()
    try desktop.wait(for: "the password field") {
      try desktop.input("mousemove 100 100 sleep 0.1 mousemove 200 200")
      return try promptsShown > prompts
    }
  }

  func lock() throws {
    try desktop.system.must("loginctl lock-sessions")
    try desktop.wait(for: "the screen locking") { try !isOpen }
  }

  func askForFinger() throws { try waitForReader() }

  private var promptsShown: Int {
    get throws { try desktop.logLines("Secret prompt from interactive authenticator").count }
  }
}

@Suite(.needsDesktops) struct KDETests {
  @Test func `the lock screen takes a finger or the password, through a lockout and a restart`() throws {
    try KDELockScreen().checkEverything()
  }

  @Test func `after the password has opened the screen, no stranger opens the next lock`() throws {
    let screen = try KDELockScreen()
    let desktop = screen.desktop
    try screen.close()
    try screen.askForFinger()
    try screen.openWithPassword()

    try screen.close()
    try screen.askForFinger()
    for _ in 0..<3 { try desktop.miss() }
    try screen.expectToStayClosed()
    try desktop.system.must("systemctl restart whorld")
    try screen.expectToStayClosed()
    try screen.openWithPassword()
  }

  @Test func `the greeter goes with its screen, however that opens and whatever the daemon does`() throws {
    let screen = try KDELockScreen()
    let system = screen.desktop.system
    for isFrozen in [false, true] {
      for usesPassword in [true, false] {
        try screen.close()
        try screen.askForFinger()
        let oldGreeters = try screen.greeters
        try #require(!oldGreeters.isEmpty)
        if isFrozen { try system.must("systemctl kill -s STOP whorld") }
        if usesPassword {
          try screen.enter(password: "alice-secret")
        } else {
          try system.must("loginctl unlock-sessions")
        }
        // Allow only 5 s. A greeter that waited for its heartbeat to the daemon to fail would need longer.
        try screen.desktop.wait(for: "the screen opening", within: 5) { try screen.isOpen }

        try screen.close()
        #expect(try Set(screen.greeters).isDisjoint(with: oldGreeters))
        try system.must("systemctl kill -s CONT whorld")
        try screen.expectToStayClosed()
        // Use the password in that one case: a frozen daemon hears of logind's unlock late, and may then end the new
        // screen's scan.
        if isFrozen, !usesPassword { try screen.openWithPassword() } else { try screen.openWithFinger() }
      }
    }
    try screen.close()
    try screen.openWithFinger()
  }

  @Test func `a lock straight after a match holds, and the match counts as no wrong password`() throws {
    let screen = try KDELockScreen()
    let desktop = screen.desktop
    // Set a failure delay before any module asks, as Fedora's stack does.
    try desktop.system.must("sed -i '1i auth required pam_faildelay.so delay=5000000' /etc/pam.d/common-auth")
    try screen.close()
    try screen.openWithFinger()
    try screen.close()
    try screen.expectToStayClosed(seconds: 6)
    #expect(try desktop.logLines("pam_unix(kde:auth)") == [])

    // The lock must also hold if the match comes during the delay that follows a wrong password.
    try screen.enter(password: "wrong")
    try desktop.wait(for: "pam_unix refusing") { try desktop.logLines("authentication failure").count == 1 }
    try screen.openWithFinger()
    try screen.close()
    try screen.expectToStayClosed(seconds: 6)
    try screen.openWithFinger()
  }

  @Test func `control: with fprintd the same steps let a stranger in`() throws {
    let screen = try KDELockScreen(.fprintd)
    // Remove pam_kwallet5: with fprintd, it follows a match with a prompt that KDE never answers.
    try screen.desktop.system.must("sed -i /pam_kwallet5/d /usr/lib/pam.d/kde-fingerprint")
    try screen.checkWrongFingerThenRight()
    try screen.desktop.wait(for: "the greeter's exit") { try screen.greeters.isEmpty }

    try screen.close()
    try screen.askForFinger()
    try screen.openWithPassword()
    try screen.lock()
    for _ in 0..<3 { try screen.desktop.miss() }
    try screen.waitUntilOpen()
  }
}
